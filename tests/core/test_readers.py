"""Each command that reads a document refuses a bad one quickly, and says why."""

import json
import os
import subprocess

import pytest

from gauntlet.agents.architect import Architect
from gauntlet.agents.base import InvalidAnswer
from gauntlet.core.config import load_settings
from gauntlet.core.documents import MAX_DEPTH
from gauntlet.core.status import GauntletError
from gauntlet.quality.definitions import plan_rounds
from gauntlet.runtimes.replay import Replay
from gauntlet.runtimes.schemas import parsed

from support import GAUNTLET, gauntlet, repository, write
from support.loop import build_in_process, existing, plan, script


def nested(depth):
    return "[" * depth + "1" + "]" * depth


def multiplying(template):
    """Return YAML of nine levels, each of which holds the one before it ten times."""
    levels = ["a0: &a0 {x: 1}"]
    for level in range(1, 10):
        aliases = ", ".join([f"*a{level - 1}"] * 10)
        levels.append(f"a{level}: &a{level} {template % aliases}")
    return "\n".join(levels) + "\n"


ALIASES = multiplying("[%s]")

DEEP_JSON = f'{{"jobs": {nested(50_000)}}}'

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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"), [("package.json", DEEP_JSON), ("pyproject.toml", f"a = {nested(5000)}")], ids=["node", "python"]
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
