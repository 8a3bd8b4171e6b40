"""Documents that are too deep, multiply themselves or are not text are refused quickly. Honest ones are read."""

import io
import json
import os
import subprocess
import zipfile

import pytest

from gauntlet.agents.architect import Architect
from gauntlet.agents.base import InvalidAnswer
from gauntlet.cli.commands.fleet import _flags_of
from gauntlet.core.config import load_settings
from gauntlet.core.documents import MAX_DEPTH, parse_json, parse_toml
from gauntlet.core.files import parse_yaml, read_text
from gauntlet.core.status import GauntletError
from gauntlet.fleet.jobs import MAX_JOBS, read_jobs
from gauntlet.quality.definitions import plan_rounds
from gauntlet.runtimes.replay import Replay
from gauntlet.runtimes.schemas import parsed

from support import GAUNTLET, gauntlet, repository, write
from support.loop import build_in_process, existing, plan, saved, script


def nested(depth):
    return "[" * depth + "1" + "]" * depth


def multiplying(template):
    """Nine levels, each of which holds the one before it ten times."""
    levels = ["a0: &a0 {x: 1}"]
    for level in range(1, 10):
        aliases = ", ".join([f"*a{level - 1}"] * 10)
        levels.append(f"a{level}: &a{level} {template % aliases}")
    return "\n".join(levels) + "\n"


def office_document():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("word/document.xml", "<w:t>Build a todo app</w:t>")
    return content.getvalue()


ALIASES = multiplying("[%s]")
DEEP_JSON = f'{{"jobs": {nested(50_000)}}}'
ALIAS_CHAIN = "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2 * MAX_DEPTH))
DRY_RUN = ["quality", "--dry-run"]
READERS = {
    "config": ("c.json", DEEP_JSON, ["verify", "--config", "c.json"], "levels deep"),
    "pipeline aliases": (".claude/pipeline.yaml", ALIASES, DRY_RUN, "aliases repeat"),
    "pipeline merges": (".claude/pipeline.yaml", multiplying("{<<: [%s]}"), DRY_RUN, "aliases repeat"),
    "pipeline depth": (".claude/pipeline.yaml", "rounds: " + "[" * 500_000, DRY_RUN, "levels deep"),
    "round": (".claude/rounds/r.md", f"---\n{ALIASES}---\nTidy.", DRY_RUN, "aliases repeat"),
    "jobs": ("jobs.yaml", ALIASES, ["submit", "jobs.yaml"], "aliases repeat"),
    "replay": ("r.json", DEEP_JSON, ["audit", "--replay", "r.json"], "levels deep"),
    "receipt": ("r.json", DEEP_JSON, ["verify", "--receipt", "r.json"], "levels deep"),
    "stored receipt": ("home/receipts/r.json", DEEP_JSON, ["report", "."], "levels deep"),
    "lessons": ("home/lessons.json", DEEP_JSON, ["lessons"], "levels deep"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text", "args", "said"), READERS.values(), ids=READERS)
def test_each_reader_refuses_within_little_time_and_memory(tmp_path, name, text, args, said):
    repo = existing(tmp_path)
    write(repo, {name: text})
    limited = ["bash", "-c", 'ulimit -d 1000000 -t 20; exec "$@"', "bash", GAUNTLET, *args]
    env = os.environ | {"GAUNTLET_HOME": str(repo / "home")}
    done = subprocess.run(limited, cwd=repo, env=env, capture_output=True, text=True)
    assert said in done.stderr
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ALIAS_CHAIN, "levels deep"),
        ("a: &a [*a]", "line 1 holds an alias of itself"),
        ("a: &a {<<: *a}", "alias of itself"),
        ("a: 1\n[b]: 2", "key on line 2 is not text"),
        ("a: 1\n'a': 2", "'a' is given twice, the second time on line 2"),
        ("a: !!bool maybe", "does not fit"),
        ("a: !!timestamp soon", "does not fit"),
        ("a: 2027-13-45", "month"),
        ("a: 1\n---\nb: 2", "single document"),
        ("a: \x07", "special characters"),
        ("false", "keys and values"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_its_cause(text, said):
    with pytest.raises(GauntletError, match=said):
        parse_yaml(text, "The file")


def test_anchors_and_chained_merge_keys_work():
    text = """
        overrides:
          first: &first {gate: soft, max_turns: 5}
          second: &second {<<: *first, max_turns: 9}
        third: {<<: *second, review: true}
    """
    values = parse_yaml(text, "The file")
    assert values["overrides"]["second"] == {"gate": "soft", "max_turns": 9}
    assert values["third"] == {"gate": "soft", "max_turns": 9, "review": True}


def test_the_largest_batch_may_share_one_long_request(tmp_path):
    first = f"&job {{repo: r, args: [refactor, ., '{'Upgrade it. ' * 80}', --push, --budget, 30]}}"
    text = f"state: s\njobs: [{first}{', *job' * (MAX_JOBS - 1)}]"
    write(tmp_path, {"jobs.yaml": text})
    assert len(read_jobs(tmp_path / "jobs.yaml", lambda job: {}).jobs) == MAX_JOBS


def test_a_jobs_budget_with_a_leading_zero_is_decimal(tmp_path):
    write(tmp_path, {"jobs.yaml": "state: s\njobs: [{repo: r, args: [quality, --budget, 010]}]"})
    assert read_jobs(tmp_path / "jobs.yaml", _flags_of).caps == [10]


def test_keys_are_text_whatever_they_look_like():
    assert list(parse_yaml("2027: a\non: b\n010: c", "The file")) == ["2027", "on", "010"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("c.yaml", "max_time_minutes: 1:30", "max_time_minutes in .* cannot be '1:30'"),
        ("c.yaml", "overrides: {simplify: {max_retries: yes}}", "simplify.max_retries in .* Give a number"),
        ("c.json", '{"sandbox": {"ports": [true]}}', "sandbox.ports in .* Give a number"),
    ],
)
def test_what_is_no_number_is_not_read_as_one(tmp_path, name, text, said):
    write(tmp_path, {name: text})
    with pytest.raises(GauntletError, match=said):
        load_settings(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n", "a PDF document"),
        (rb"{\rtf1\ansi Build a todo app}", "rich text"),
        (b"%!PS-Adobe-3.0\n", "PostScript"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "git lfs pull"),
        (office_document(), "an office document"),
        (b"\xff\xd8\xff\xe0\x00\x10JFIF", "not UTF-8 text"),
        ("Build it".encode("utf-16"), "in UTF-16"),
        ("Build it".encode("utf-16-le"), "not UTF-8 text"),
        ("Café".encode("cp1252"), "not UTF-8 text"),
    ],
    ids=range(9),
)
def test_a_document_that_is_not_text_is_refused_whatever_its_name(tmp_path, content, said):
    write(tmp_path, {"spec.md": content})
    with pytest.raises(GauntletError, match=said):
        read_text(tmp_path / "spec.md", "requirements file")


def test_text_about_such_documents_is_read_from_a_pipe(tmp_path):
    text = "Read files that begin with %PDF- or {\\rtf."
    command = [GAUNTLET, "--requirements-file", "/dev/stdin", "--plan-only", "--replay", saved(tmp_path, script())]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, input=text, capture_output=True, text=True)
    receipt = tmp_path / json.loads(done.stdout)["receipt"]
    assert json.loads(receipt.read_text())["requirements"] == text


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_json, nested(MAX_DEPTH + 1)),
        (parse_toml, f"a = {nested(5000)}"),
        (parse_toml, "a." * 5000 + "a = 1"),
        (parse_toml, "x = {" + '"a" . ' * 5000 + "a = 1}"),
        (parse_toml, "[" + "a." * 5000 + "a]"),
    ],
    ids=range(5),
)
def test_deep_json_and_toml_are_refused(parse, text):
    with pytest.raises(ValueError, match="levels deep"):
        parse(text)


def test_json_at_the_limit_is_read():
    assert parse_json(nested(MAX_DEPTH)) == json.loads(nested(MAX_DEPTH))


def test_toml_with_many_dots_in_its_values_is_read():
    values = parse_toml(f"about = '''\n{'It works. ' * 200}'''\nsizes = [{'1.5, ' * 200}]")
    assert len(values["sizes"]) == 200


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"), [("package.json", DEEP_JSON), ("pyproject.toml", f"a = {nested(5000)}")], ids=range(2)
)
def test_a_deep_manifest_blocks_as_a_broken_one_does(tmp_path, name, text):
    ended = gauntlet("verify", cwd=existing(tmp_path, {name: text}))
    assert ended["blocks"][0]["title"] == f"{name} cannot be read: it is nested more than 100 levels deep"


def round_from(folder, text):
    write(folder, {".claude/rounds/tidy.md": text})
    (round,) = plan_rounds(load_settings({"quality": {"rounds": ["tidy"]}}).quality, folder, print)
    return round


@pytest.mark.parametrize(
    "header",
    ["# Tidy\n\n---\ngate: soft\nname: x\n---", "gate: soft\n---", '+++\ngate = "soft"\n+++', "—\ngate: soft\n—"],
)
def test_front_matter_that_would_be_read_as_the_prompt_is_refused(tmp_path, header):
    with pytest.raises(GauntletError, match="Put it first"):
        round_from(tmp_path, f"{header}\n\nTidy the code.\n")


def test_a_prompt_may_have_rules_and_speak_of_fields(tmp_path):
    prompt = "Tidy the code.\n\nreview: each module\n\n---\n\nStop then."
    assert round_from(tmp_path, prompt).prompt == prompt


@pytest.mark.parametrize(("text", "said"), [(" \n", "is empty"), ("// Mine\n{}", "allows no comments")])
def test_bad_json_is_refused_with_its_likely_cause(tmp_path, text, said):
    write(tmp_path, {"c.json": text})
    with pytest.raises(GauntletError, match=said):
        load_settings(tmp_path / "c.json")


def test_a_deep_answer_is_unusable():
    answer = plan()["answer"] | {"extra": json.loads(nested(2 * MAX_DEPTH))}
    with pytest.raises(InvalidAnswer, match="levels deep"):
        Architect("", ()).parse(answer)


@pytest.mark.slow
def test_a_deep_answer_in_a_models_text_ends_the_run_with_its_cause(tmp_path, monkeypatch):
    async def answer(*_):
        return parsed(f'{{"summary": {nested(500)}}}')

    monkeypatch.setattr(Replay, "run", answer)
    assert "unusable answer" in build_in_process(tmp_path, script()).reason


@pytest.mark.slow
def test_a_junit_file_in_an_encoding_that_cannot_be_read_is_named(tmp_path):
    report = '<?xml version="1.0" encoding="shift_jis"?><testsuite/>'
    settings = "test_command: cp made.xml out.xml\njunit_file: out.xml"
    repo = repository(tmp_path / "repo", {"made.xml": report, "c.yaml": settings})
    ended = gauntlet("verify", "--config", "c.yaml", cwd=repo, as_json=False)
    assert "out.xml is not valid XML" in ended.stdout
