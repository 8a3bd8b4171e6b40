"""A run that a release left unfinished must resume, and must not pay for anything twice.

tests/data/format-1/runs/README.md describes the runs. Never record them again to make a test pass.
"""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from gauntlet import api

from support import ROOT, gauntlet, git

RUNS = ROOT / "tests/data/format-1/runs"
NAMES = sorted(file.name.removesuffix(".tar.gz") for file in RUNS.glob("*.tar.gz"))
# The release wrongly ended the runs that lost a test as clean, so their results have tests of their own.
SOUND = [name for name in NAMES if not name.endswith("-that-lost-a-test")]
RELEASED_KINDS = {
    *("start", "sitting", "steering", "checkpoint", "question", "notice", "began_on"),
    *("call", "lost_call", "decision", "plan", "trading", "learned"),
    *("commit", "merge", "landing", "change", "round", "head", "draft_start", "passed"),
    *("iteration", "verification", "test_run", "analysis", "locked", "waiver", "case", "gate"),
    *("result", "publishing", "user_has", "delivery", "end"),
}


@dataclass
class StoredRun:
    repo: Path
    script: Path
    remaining_calls: list[str]
    """The calls that the release made when it resumed this run."""
    tree: str
    """The tree that it then delivered."""

    def resume(self, **settings):
        return api.resume(self.repo, options=api.Options(replay=self.script, settings=settings))

    def count_entries(self):
        """Count the journal's entries by kind, so that the count does not depend on the form of their keys."""
        (journal,) = self.repo.glob(".git/gauntlet/runs/*/journal.jsonl")
        lines = journal.read_text(encoding="utf-8").splitlines()[1:]
        kinds = [json.loads(line)["kind"] for line in lines]
        return Counter(kind for kind in kinds if kind in RELEASED_KINDS)


def unpack(name, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-xzf", RUNS / f"{name}.tar.gz"], cwd=folder, check=True)
    expected = json.loads((RUNS / f"{name}.json").read_text(encoding="utf-8"))
    return StoredRun(folder / "calc", folder / "script.json", **expected)


def test_the_stored_runs_hold_every_released_kind_of_entry(tmp_path):
    kinds = set()
    for name in NAMES:
        kinds.update(unpack(name, tmp_path / name).count_entries())
    assert kinds == RELEASED_KINDS


@pytest.mark.slow
@pytest.mark.parametrize("name", SOUND)
def test_a_stored_run_resumes_to_its_known_tree_and_repeats_no_call(tmp_path, prompts, name):
    stored = unpack(name, tmp_path)

    receipt = stored.resume(budget_usd=100)

    assert receipt.status == "clean", receipt.reason
    assert receipt.tree == stored.tree
    assert sorted(prompts) == stored.remaining_calls
    if receipt.branch:
        assert git(stored.repo, "rev-parse", f"{receipt.branch}^{{tree}}") == stored.tree


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_stored_run_gets_back_to_where_it_paused_without_redoing_a_step(tmp_path, name):
    """Its budget is spent, so it pauses at the same call. A step whose key has changed would add an entry."""
    stored = unpack(name, tmp_path)
    before = stored.count_entries()

    receipt = stored.resume()

    assert receipt.status == "paused", receipt.reason
    assert "budget" in receipt.reason
    assert stored.count_entries() - before == {"sitting": 1, "end": 1}


@pytest.mark.slow
def test_a_stored_run_does_not_teach_its_lesson_again(tmp_path):
    """The ruling's lesson was learned before the pause, and this user has no such lesson now."""
    unpack("build-in-second-iteration", tmp_path).resume(budget_usd=100)

    lessons = gauntlet("lessons", cwd=tmp_path)["lessons"]

    assert [lesson["text"] for lesson in lessons] == ["Check the sign of a result as well as its size."]


@pytest.mark.slow
def test_a_stored_build_that_lost_a_test_keeps_its_reviews_and_then_has_it_put_back(tmp_path, prompts):
    stored = unpack("build-that-lost-a-test", tmp_path)

    receipt = stored.resume(budget_usd=100)

    assert receipt.status == "clean", receipt.reason
    assert (stored.repo / "tests/test_half.py").exists()
    assert sorted(prompts) == sorted([*stored.remaining_calls, "bug_fixer#3", "qa#4", "security#4", "tester#4"])


@pytest.mark.slow
def test_a_stored_quality_run_that_lost_a_test_fails_and_blames_no_later_round(tmp_path, prompts):
    stored = unpack("quality-that-lost-a-test", tmp_path)

    receipt = stored.resume(budget_usd=100)

    assert receipt.status == "failed", receipt.reason
    assert "test_negative fails on the new code" in receipt.reason
    assert receipt.rounds[-1].outcome == "committed"
    assert sorted(prompts) == stored.remaining_calls
