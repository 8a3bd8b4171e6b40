"""Going on with a quality run, by --resume or by --start-from."""

from types import SimpleNamespace

import pytest

from gauntlet import api
from gauntlet.runtimes.replay import Replay

from support import commit, gauntlet, git
from support.isolation import isolated_folder
from support.loop import (
    WRONG,
    edits,
    saved,
    subjects,
)
from support.rounds import DEAD_CODE, adds, outcomes, run_rounds, with_rounds

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """Three rounds whose second fails a mistyped gate, and then a run that starts from the second."""
    honest = {"one": adds("one"), "two": adds("two"), "three": adds("three")}
    with isolated_folder(tmp_path_factory) as folder:
        repo = with_rounds(folder, one="", two="gate: hardd", three="")
        stopped = run_rounds(repo, honest | {"two": [edits({"calc.py": WRONG})]})
        continued = run_rounds(repo, honest, start_from=2)
        return SimpleNamespace(repo=repo, stopped=stopped, continued=continued)


def test_a_hard_gate_stops_the_run_and_says_where_to_start_again(restarted):
    stopped = restarted.stopped
    assert stopped.status == "failed", stopped.reason
    assert outcomes(stopped) == {"one": "committed", "two": "stopped"}
    assert stopped.next_step.endswith("--start-from 2")


def test_a_mistyped_gate_is_named_in_a_notice(restarted):
    assert "hardd" in "\n".join(restarted.stopped.notices)


def test_start_from_continues_the_same_branch(restarted):
    continued = restarted.continued
    assert continued.status == "clean", continued.reason
    assert continued.branch == restarted.stopped.branch
    commits = subjects(restarted.repo, f"main..{continued.branch}")
    assert commits == ["chore: Explain one", "chore: Explain two", "chore: Explain three"]


def test_allow_red_does_not_excuse_what_an_earlier_round_broke(tmp_path):
    repo = with_rounds(tmp_path, DEAD_CODE, free="gate: none", after="")
    rounds = {"free": [edits({"calc.py": WRONG})], "after": adds("after")}
    stopped = run_rounds(repo, rounds, allow_red=True)
    assert "--allow-red" in stopped.next_step
    assert "--replay" in stopped.next_step

    continued = run_rounds(repo, rounds, allow_red=True, start_from=2)

    assert continued.status == "failed", continued.reason
    assert continued.waivers == []


@pytest.fixture(scope="module")
def committed_to(tmp_path_factory):
    """A run that pauses after its first round. The user commits to its branch, and resumes on it and off it."""
    answers = {"round:one": adds("one", cost_usd=1), "round:two": adds("two", cost_usd=1)}
    with isolated_folder(tmp_path_factory) as folder:
        repo = with_rounds(folder, one="", two="")
        paused = gauntlet("quality", "--rounds", "one two", "--budget", 1, "--replay", saved(folder, answers), cwd=repo)
        git(repo, "switch", paused["branch"])
        commit(repo, {"mine.md": ""}, "Mine")
        refused = gauntlet("--resume", repo, "--budget", 2, cwd=folder)
        git(repo, "switch", "main")
        resumed = gauntlet("--resume", repo, "--budget", 2, cwd=folder)
        return SimpleNamespace(repo=repo, paused=paused, refused=refused, resumed=resumed)


def test_a_spent_budget_pauses_the_run_between_rounds(committed_to):
    assert committed_to.paused["status"] == "paused", committed_to.paused["reason"]
    assert committed_to.paused["calls"] == 1


def test_a_resume_is_refused_while_the_runs_branch_is_checked_out(committed_to):
    assert "checked out" in committed_to.refused["reason"]


def test_a_resume_goes_on_top_of_what_the_user_committed_to_the_branch(committed_to):
    assert committed_to.resumed["status"] == "clean", committed_to.resumed["reason"]
    commits = subjects(committed_to.repo, f"main..{committed_to.paused['branch']}")
    assert commits == ["chore: Explain one", "Mine", "chore: Explain two"]


def test_a_commit_that_the_user_adds_during_a_round_loses_neither_side(tmp_path, monkeypatch):
    repo = with_rounds(tmp_path, one="")
    scripted = Replay.run

    async def commit_meanwhile(self, request, model, meter):
        git(repo, "switch", git(repo, "branch", "--list", "quality/*"))
        commit(repo, {"mine.md": ""}, "Mine")
        git(repo, "switch", "main")
        return await scripted(self, request, model, meter)

    monkeypatch.setattr(Replay, "run", commit_meanwhile)
    paused = run_rounds(repo, {"one": adds("one")})
    assert paused.status == "paused", paused.reason

    receipt = api.resume(repo)

    assert receipt.status == "clean", receipt.reason
    assert git(repo, "diff", "--name-only", "main", receipt.branch).split() == ["mine.md", "one.md"]


def test_a_resume_with_another_test_command_judges_again(tmp_path):
    repo = with_rounds(tmp_path, one="")

    def resume_with(command):
        return api.resume(repo, options=api.Options(settings={"verify": {"test_command": command}}))

    mistyped = run_rounds(repo, {"one": adds("one")}, verify={"test_command": "python -m unittest nope"})
    assert mistyped.status == "failed", mistyped.reason

    corrected = resume_with("python -m unittest")
    assert corrected.status == "clean", corrected.reason

    failing = resume_with("false")
    assert failing.status == "failed", failing.reason
