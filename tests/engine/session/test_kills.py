"""Kill runs at seeded points. `--kills N` sets how many points there are for each kind of run."""

import json
import random
import subprocess
import time
from pathlib import Path

import pytest

from support import GAUNTLET, gauntlet, git
from support.loop import (
    APPROVE,
    CLEAN,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    PROJECT,
    WRONG,
    WRONG_FOR_NEGATIVES,
    edits,
    existing,
    finding,
    gap,
    issues,
    plan,
    saved,
    says,
    script,
    task,
)

pytestmark = pytest.mark.slow
BLOCK = says(verdict="BLOCK", summary="No.")
BUILD = script(
    architect=[plan(task("T1"), task("T2", ["T1"]), task("T3", ["T1"]))],
    coder__T1=[gap(), edits(PROJECT | {"calc.py": WRONG})],
    coder__T2=[edits({"shared.md": "2\n"})],
    coder__T3=[edits({"shared.md": "3\n"})],
    weakness_router=[says(remedy="record_assumption", text="Integers.")],
    bug_fixer=[edits({"calc.py": WRONG_FOR_NEGATIVES}), edits({"calc.py": GOOD})],
    tester=[issues(finding(test=NEGATIVE_TEST)), NO_ISSUES],
    security=[BLOCK, CLEAN],
)
ROUNDS = {"a": "review: true", "b": "max_retries: 1", "c": "gate: soft\nreview: true", "d": ""}
QUALITY = {
    "round:a": [edits({"a.md": "a\n"})],
    "round:b": [edits({"calc.py": WRONG, "b.md": "b\n"}), edits({"calc.py": GOOD})],
    "round:c": [edits({"c.md": "c\n"})],
    "round:d": [edits({"a.md": "d\n"})],
    "reviewer": [APPROVE],
    "reviewer:c": [BLOCK],
}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("kills")))


def prepare(mode, folder):
    """The command's arguments, and the repository that it works in."""
    if mode == "build":
        return ["Double numbers.", "--name", "calc", "--replay", saved(folder, BUILD)], folder / "workspace/calc"
    repo = existing(
        folder, {f".claude/rounds/{name}.md": f"---\n{more}\n---\nTidy.\n" for name, more in ROUNDS.items()}
    )
    return ["quality", "--project-dir", repo, "--rounds", "a b c d", "--replay", saved(folder, QUALITY)], repo


def entries(repo):
    journals = list(repo.glob(".git/gauntlet/runs/*/journal.jsonl"))
    return [json.loads(line) for line in journals[0].read_bytes().split(b"\n")[1:-1]] if journals else []


def finished_calls(repo):
    return [entry["key"] for entry in entries(repo) if entry["kind"] == "call"]


@pytest.fixture(scope="module")
def undisturbed():
    return {}


@pytest.mark.parametrize("mode", ["build", "quality"])
def test_a_killed_run_resumes_to_the_same_tree_and_repeats_no_finished_call(tmp_path, undisturbed, mode, seed):
    if mode not in undisturbed:
        (tmp_path / "whole").mkdir()
        args, repo = prepare(mode, tmp_path / "whole")
        ended = gauntlet(*args, cwd=tmp_path / "whole")
        assert ended["status"] == "clean"
        undisturbed[mode] = ended["tree"], len(entries(repo)), finished_calls(repo)
    tree, length, calls = undisturbed[mode]

    rng = random.Random(f"{mode} {seed}")
    args, repo = prepare(mode, tmp_path)
    lines = rng.randint(2, length - 1)
    with subprocess.Popen([GAUNTLET, *args], cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while len(entries(repo)) < lines and run.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.choice([0, rng.uniform(0, 0.2)]))
        run.kill()
    done = finished_calls(repo)
    if rng.random() < 0.3:
        with next(Path(repo).glob(".git/gauntlet/runs/*/journal.jsonl")).open("ab") as journal:
            journal.write(b'{"kind":"call","key":"torn')

    ended = gauntlet("--resume", repo, cwd=tmp_path)
    assert (ended["status"], git(repo, "rev-parse", f"{ended['branch']}^{{tree}}")) == ("clean", tree), ended["reason"]
    assert git(repo, "status", "--porcelain") == ""
    assert ended.stderr.count("asking script") == len(finished_calls(repo)) - len(done)
    # Whether a round had to be redone depends on timing; which attempts there were does not.
    assert {key.partition("~")[0] for key in finished_calls(repo)} == {key.partition("~")[0] for key in calls}
