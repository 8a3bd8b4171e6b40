import re
from urllib.parse import unquote

from gauntlet.delivery.reports import render

from support.delivery import full_receipt
from support.reports import HOSTILE


def test_hostile_text_starts_no_workflow_command_and_sets_no_property():
    lines = render(full_receipt(HOSTILE), "github").splitlines()
    assert len(lines) == len(render(full_receipt(), "github").splitlines())
    level, properties, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", lines[4]).groups()
    assert level == "error"
    assert [pair.split("=")[0] for pair in properties.split(",")] == ["title", "file", "line"]
    assert "\n    | ::error::x %0A," in unquote(message)
