import pytest

from gauntlet import api
from gauntlet.runtimes.replay import Replay

from support import commit, gauntlet, git
from support.loop import (
    APPROVE,
    WRONG,
    edits,
    existing,
    options,
    saved,
    subjects,
    unit_test,
)

ROUND = "---\ncommit_message_prefix: 'chore: '\n{}\n---\nTidy the café.\n"
DEAD = {"old.py": "def half(n):\n    return n // 2\n", "tests/test_old.py": unit_test("old.half(8), 4", "half", "old")}


def with_rounds(folder, files=None, **rounds):
    """Rounds of the project's own, which have no analyzers to install."""
    return existing(
        folder, {f".claude/rounds/{name}.md": ROUND.format(more) for name, more in rounds.items()} | (files or {})
    )


def run(repo, answers, rounds=None, jobs=4, allow_red=False, start_from=None, **verify):
    """`answers` maps a round, or `reviewer:NAME`, to its entries."""
    keyed = {key if ":" in key else f"round:{key}": entries for key, entries in answers.items()}
    chosen = rounds or [key for key in answers if ":" not in key]
    settings = options(
        repo.parent, keyed | {"reviewer": [APPROVE]}, jobs=jobs, quality={"rounds": chosen}, verify=verify
    )
    return api.quality(repo, allow_red=allow_red, start_from=start_from, options=settings)


def outcomes(receipt):
    return {result.name: result.outcome for result in receipt.rounds}


def adds(name):
    return [edits({f"{name}.md": f"{name}\n"}, f"Explain {name}.")]


@pytest.mark.slow
def test_a_hard_failure_stops_and_start_from_continues_the_branch(tmp_path):
    repo = with_rounds(tmp_path, one="", two="gate: hardd", three="")
    stopped = run(repo, {"one": adds("one"), "two": [edits({"calc.py": WRONG})], "three": adds("three")})
    assert (stopped.status, outcomes(stopped)) == ("failed", {"one": "committed", "two": "stopped"})
    assert stopped.next_step.endswith("--start-from 2")
    assert any("hardd" in notice for notice in stopped.notices)
    receipt = run(repo, {name: adds(name) for name in ("one", "two", "three")}, start_from=2)
    assert (receipt.status, receipt.branch) == ("clean", stopped.branch)
    assert subjects(repo, f"main..{receipt.branch}") == [f"chore: Explain {name}" for name in ("one", "two", "three")]


@pytest.mark.slow
def test_a_paused_run_resumes_on_top_of_what_the_user_committed_to_its_branch(tmp_path):
    repo = with_rounds(tmp_path, one="", two="")
    script = saved(tmp_path, {f"round:{name}": [adds(name)[0] | {"cost_usd": 1}] for name in ("one", "two")})
    paused = gauntlet("quality", "--rounds", "one two", "--budget", 1, "--replay", script, cwd=repo)
    assert (paused["status"], paused["calls"]) == ("paused", 1)
    git(repo, "switch", paused["branch"])
    commit(repo, {"mine.md": ""}, "Mine")
    assert "checked out" in gauntlet("--resume", repo, "--budget", 2, cwd=tmp_path)["reason"]
    git(repo, "switch", "main")
    assert gauntlet("--resume", repo, "--budget", 2, cwd=tmp_path)["status"] == "clean"
    assert subjects(repo, f"main..{paused['branch']}") == ["chore: Explain one", "Mine", "chore: Explain two"]


@pytest.mark.slow
def test_a_commit_that_the_user_adds_during_a_round_loses_neither_side(tmp_path, monkeypatch):
    repo, answer = with_rounds(tmp_path, one=""), Replay.run

    async def meddling(self, request, model, meter):
        git(repo, "switch", git(repo, "branch", "--list", "quality/*"))
        commit(repo, {"mine.md": ""}, "Mine")
        git(repo, "switch", "main")
        return await answer(self, request, model, meter)

    monkeypatch.setattr(Replay, "run", meddling)
    assert run(repo, {"one": adds("one")}).status == "paused"
    receipt = api.resume(repo)
    assert (receipt.status, git(repo, "diff", "--name-only", "main", receipt.branch)) == ("clean", "mine.md\none.md")


@pytest.mark.slow
def test_a_resume_with_another_test_command_judges_again(tmp_path):
    repo = with_rounds(tmp_path, one="")

    def resumed_with(command):
        return api.resume(repo, options=api.Options(settings={"verify": {"test_command": command}})).status

    assert run(repo, {"one": adds("one")}, test_command="python -m unittest nope").status == "failed"
    assert [resumed_with("python -m unittest"), resumed_with("false")] == ["clean", "failed"]


@pytest.mark.slow
def test_allow_red_does_not_excuse_what_an_earlier_round_broke(tmp_path):
    repo = with_rounds(tmp_path, DEAD, free="gate: none", after="")
    answers = {"free": [edits({"calc.py": WRONG})], "after": adds("after")}
    stopped = run(repo, answers, allow_red=True)
    assert ["--allow-red" in stopped.next_step, "--replay" in stopped.next_step] == [True, True]
    continued = run(repo, answers, allow_red=True, start_from=2)
    assert (continued.status, continued.waivers) == ("failed", [])
