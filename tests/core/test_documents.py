"""JSON and TOML that are nested too deeply are refused. Honest documents are read."""

import json

import pytest

from gauntlet.core.documents import MAX_DEPTH, parse_json, parse_toml


def nested(depth):
    return "[" * depth + "1" + "]" * depth


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_json, nested(MAX_DEPTH + 1)),
        (parse_toml, f"a = {nested(5000)}"),
        (parse_toml, "a." * 5000 + "a = 1"),
        (parse_toml, "x = {" + '"a" . ' * 5000 + "a = 1}"),
        (parse_toml, "[" + "a." * 5000 + "a]"),
    ],
    ids=["json", "toml array", "dotted key", "quoted key in a table", "table header"],
)
def test_deep_json_and_toml_are_refused(parse, text):
    with pytest.raises(ValueError, match="levels deep"):
        parse(text)


def test_json_at_the_limit_is_read():
    assert parse_json(nested(MAX_DEPTH)) == json.loads(nested(MAX_DEPTH))


def test_toml_with_many_dots_in_its_values_is_read():
    values = parse_toml(f"about = '''\n{'It works. ' * 200}'''\nsizes = [{'1.5, ' * 200}]")
    assert len(values["sizes"]) == 200
