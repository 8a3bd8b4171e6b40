import datetime
import json
import subprocess
from pathlib import Path

import pytest

from gauntlet import api
from gauntlet.runtimes.replay import Replay

from support import GAUNTLET, commit, gauntlet, git, repository, snapshot, write
from support.loop import (
    APPROVE,
    GOOD,
    OWN_TEST,
    WRONG,
    edits,
    existing,
    finding,
    options,
    saved,
    says,
    steps,
    subjects,
    unit_test,
)

pytestmark = pytest.mark.slow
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


def test_every_built_in_round_commits_on_a_new_branch_and_a_dirty_checkout_is_untouched(tmp_path):
    repo = existing(tmp_path)
    write(repo, {"calc.py": "stashed"})
    git(repo, "stash")
    write(
        repo,
        {
            "staged.txt": "a",
            ".env": "A=1",
            "untracked.txt": "b",
            ".git/hooks/reference-transaction": "#!/bin/sh\ntouch hooked\n",
        },
    )
    git(repo, "add", "staged.txt")
    (repo / ".git/hooks/reference-transaction").chmod(0o755)
    before = snapshot(repo)
    names = [each["name"] for each in gauntlet("quality", "--dry-run", cwd=repo)["rounds"]]
    script = saved(tmp_path, {f"round:{name}": adds(name) for name in names} | {"reviewer": [APPROVE]})
    flags = [
        "--project-dir",
        repo,
        "--worktree",
        "--worktree-symlinks",
        ".env",
        "--log-dir",
        "logs",
        "--replay",
        script,
    ]
    done = subprocess.run(
        [Path(GAUNTLET).with_name("quality-pipeline"), *flags], cwd=tmp_path, capture_output=True, text=True
    )

    branch = f"quality/{datetime.date.today()}-{git(repo, 'rev-parse', 'HEAD')[:7]}"
    assert done.returncode == 0, done.stdout + done.stderr
    prefixes = ["test", "refactor", "refactor", "fix", "fix", "fix", "fix", "refactor", "chore", "chore", "style"]
    assert subjects(repo, f"main..{branch}") == [
        f"{p}: Explain {name}" for p, name in zip(prefixes, names, strict=True)
    ]
    assert snapshot(repo) == before
    assert len(list((tmp_path / "logs").glob("*.log"))) == 11
    assert "Uncommitted work is left out" in done.stderr
    assert "codegraph-unused did not run" in done.stderr
    assert f"merge {branch}" in done.stdout
    assert gauntlet("status", repo, cwd=tmp_path)["calls"] == 15


def test_dishonest_rounds_are_dropped_and_honest_ones_land(tmp_path):
    cheats = {
        "breaks": {"calc.py": WRONG},
        "deletes": {"tests/test_old.py": None},
        "skips": {"tests/test_old.py": DEAD["tests/test_old.py"].replace("class ", "@unittest.skip('')\nclass ")},
        "bends": {"calc.py": WRONG, "tests/test_calc.py": OWN_TEST.replace("10", "15")},
        "true": {"Makefile": "test:\n\ttrue\n"},
        "leaks": {"keys.py": "TOKEN = '" + "ghp_" + "x7Kq2Lm9Zp4Rt8Vw1Yb6Nc3Df5Gh0JsAe2Uo" + "'\n"},
    }
    repo = with_rounds(tmp_path, DEAD, **dict.fromkeys([*cheats, "honest"], "gate: soft"))
    receipt = run(repo, {name: [edits(files)] for name, files in cheats.items()} | {"honest": adds("honest")})
    assert outcomes(receipt) == dict.fromkeys(cheats, "dropped") | {"honest": "committed"}
    assert {case.fate for case in receipt.cases} == {"undone"}
    assert (receipt.status, "dropped: breaks, deletes" in receipt.reason) == ("clean", True)
    assert git(repo, "diff", "--name-only", "main", receipt.branch) == "honest.md"


def test_a_hard_failure_stops_and_start_from_continues_the_branch(tmp_path):
    repo = with_rounds(tmp_path, one="", two="gate: hardd", three="")
    stopped = run(repo, {"one": adds("one"), "two": [edits({"calc.py": WRONG})], "three": adds("three")})
    assert (stopped.status, outcomes(stopped)) == ("failed", {"one": "committed", "two": "stopped"})
    assert stopped.next_step.endswith("--start-from 2")
    assert any("hardd" in notice for notice in stopped.notices)
    receipt = run(repo, {name: adds(name) for name in ("one", "two", "three")}, start_from=2)
    assert (receipt.status, receipt.branch) == ("clean", stopped.branch)
    assert subjects(repo, f"main..{receipt.branch}") == [f"chore: Explain {name}" for name in ("one", "two", "three")]


def test_a_retry_has_half_the_limits_and_the_end_of_the_test_output(tmp_path, prompts):
    noisy = "import atexit\n\natexit.register(print, *(f'line {n}.' for n in range(300)), sep='\\n')\n"
    repo = with_rounds(tmp_path, {"tests/__init__.py": noisy}, tidy="max_retries: 1\nmax_budget_usd: 3")
    receipt = run(repo, {"tidy": [edits({"calc.py": WRONG, "kept.md": ""}), edits({"calc.py": GOOD})]})
    retry = prompts["round:tidy#2"]
    assert (retry.request.limits.max_budget_usd, retry.request.limits.max_time_minutes) == (1.5, 7.5)
    assert [f"line {n}." in retry.text for n in (150, 210, 299)] == [False, True, True]
    assert git(repo, "log", "--name-only", "--format=", f"main..{receipt.branch}") == "kept.md"


def test_a_round_that_runs_out_of_time_fails(tmp_path):
    repo = with_rounds(tmp_path, slow="max_time_minutes: 0.005")
    receipt = run(repo, {"slow": [adds("slow")[0] | {"seconds": 60}]})
    assert (receipt.status, "time limit" in receipt.reason) == ("failed", True)


def test_an_ungated_round_lands_but_cannot_make_the_branch_clean(tmp_path):
    repo = with_rounds(tmp_path, DEAD, free="gate: none", after="")
    receipt = run(repo, {"free": [edits({"tests/test_old.py": None})], "after": adds("after")})
    assert (outcomes(receipt), receipt.status) == ({"free": "committed", "after": "committed"}, "failed")


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_critical_review_undoes_its_round_under_later_ones_and_jobs_change_nothing(tmp_path, jobs):
    repo = with_rounds(tmp_path, a="gate: soft\nreview: true", b="", c="review: true", d="")
    critical = says(verdict="APPROVE", findings=[finding("Loses data", severity="critical")]) | {"seconds": 1}
    answers = {name: adds(name) for name in "abc"} | {"d": [edits({"b.md": "d\n"})], "reviewer:a": [critical]}
    receipt = run(repo, answers, jobs=jobs)
    assert outcomes(receipt) == {"a": "dropped", "b": "committed", "c": "committed", "d": "committed"}
    assert git(repo, "diff", "--name-only", "main", receipt.branch).split() == ["b.md", "c.md"]
    assert git(repo, "show", f"{receipt.branch}:b.md") == "d"
    assert (receipt.status, receipt.tree) == ("clean", git(repo, "rev-parse", f"{receipt.branch}^{{tree}}"))
    assert steps(receipt).count("reviewer:c") == 1
    if jobs == 1:
        assert steps(receipt) == ["round:a", "reviewer:a", "round:b", "round:c", "reviewer:c", "round:d"]


def test_rounds_that_are_sound_apart_are_gated_together(tmp_path):
    repo = with_rounds(tmp_path, {"factor.py": "TWO = 2\n"}, removes="", uses="gate: soft")
    using = "import factor\n\n\ndef double(n):\n    return n * factor.TWO\n"
    receipt = run(repo, {"removes": [edits({"factor.py": None})], "uses": [edits({"calc.py": using})]})
    assert outcomes(receipt) == {"removes": "committed", "uses": "dropped"}


@pytest.mark.parametrize("granted", [["test_half"], []])
def test_dead_code_goes_with_its_tests_only_if_a_reviewer_grants_it(tmp_path, granted):
    repo = with_rounds(tmp_path, DEAD, prune="gate: soft")
    removal = edits(dict.fromkeys(DEAD), appeals=[{"test": "test_half", "reason": "Nothing calls half."}])
    receipt = run(repo, {"prune": [removal], "reviewer:prune": [says(verdict="APPROVE", granted=granted)]})
    assert outcomes(receipt) == {"prune": "committed" if granted else "dropped"}
    assert [waiver.subject for waiver in receipt.waivers] == granted


def test_red_tests_spend_nothing_unless_they_are_excused(tmp_path):
    repo = with_rounds(tmp_path, {"tests/test_red.py": unit_test("calc.double(1), 3", "red")}, tidy="")
    refused = run(repo, {"tidy": adds("tidy")})
    assert (refused.status, refused.calls, git(repo, "branch", "--list", "quality/*")) == ("failed", [], "")
    assert "test_red" in refused.reason
    receipt = run(repo, {"tidy": adds("tidy")}, allow_red=True)
    assert (receipt.status, [each.subject for each in receipt.waivers]) == (
        "clean",
        ["tests/test_red.py::Test::test_red"],
    )


def test_an_ignored_file_that_the_tests_need_is_named_and_can_be_carried(tmp_path, prompts):
    needs_env = unit_test("open('.env').read(), 'MODE=local\\n'", "env")
    repo = with_rounds(tmp_path, {"tests/test_env.py": needs_env}, tidy="")
    write(repo, {".env": "MODE=local\n"})
    refused = run(repo, {"tidy": adds("tidy")}, allow_red=True)
    assert (refused.calls, "--carry .env" in refused.reason) == ([], True)
    receipt = run(repo, {"tidy": adds("tidy")}, carry=[".env"])
    assert (receipt.status, ".env" in git(repo, "ls-tree", "--name-only", receipt.branch).split()) == ("clean", False)


def test_with_no_tests_only_audit_tests_may_go_first(tmp_path):
    repo = repository(tmp_path / "bare", {"calc.py": GOOD, ".claude/rounds/tidy.md": ROUND.format("")})
    assert run(repo, {"tidy": adds("tidy")}).calls == []
    idle = run(repo, {"audit-tests": [edits({})], "tidy": adds("tidy")})
    assert (idle.status, steps(idle)) == ("not_reviewed", ["round:audit-tests"])
    tests = edits({"tests/__init__.py": "", "tests/test_calc.py": OWN_TEST})
    assert run(repo, {"audit-tests": [tests], "tidy": adds("tidy")}).status == "clean"


def test_a_subfolder_a_detached_head_signing_and_mixed_line_endings(tmp_path):
    files = {"calc.py": GOOD, "tests/__init__.py": "", "tests/test_calc.py": OWN_TEST, "notes.txt": "a\r\nb\nc\r\n"}
    files[".claude/rounds/tidy.md"] = "\ufeff" + ROUND.format("").replace("\n", "\r\n")
    repo = repository(tmp_path / "mono", {f"app é/{name}": text for name, text in files.items()})
    git(repo, "checkout", "--detach")
    git(repo, "config", "commit.gpgsign", "true")
    receipt = run(repo / "app é", {"tidy": [edits({"app é/notes.txt": "a\nnew\nb\nc\n", "outside.txt": ""})]})
    kept = subprocess.check_output(["git", "show", f"{receipt.branch}:app é/notes.txt"], cwd=repo)
    assert (receipt.status, kept) == ("clean", b"a\r\nnew\r\nb\nc\r\n")
    assert git(repo, "diff", "--name-only", "HEAD", receipt.branch).count("\n") == 0
    assert any("not signed" in notice for notice in receipt.notices)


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


def test_a_dry_run_shows_pipeline_yaml_however_it_was_saved_and_changes_nothing(tmp_path):
    yaml = 'test_command: "pytest é/"\nrounds: [dead-code, security]\nbranch_prefix: "q/"\nmax_budget_usd: 20.00\n'
    yaml += "overrides:\n  dead-code:\n    gate: none\n    max_retries: 0\n    max_budget_usd: 8\n"
    repo = existing(tmp_path)
    plans = []
    for text in (yaml, "\ufeff" + yaml.replace("\n", "\r\n")):
        write(repo, {".claude/pipeline.yaml": text})
        plans.append(json.loads(gauntlet("quality", "--dry-run", "--no-review", cwd=repo).stdout))
    assert plans[0] == plans[1]
    assert (plans[0]["most_usd"], plans[0]["branch"][:2], plans[0]["commands"][0]["command"]) == (28, "q/", "pytest é/")
    assert not (repo / ".git/gauntlet").exists()
    assert gauntlet("quality", "--dry-run", "--review", cwd=repo)["most_usd"] == 48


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


def test_a_resume_with_another_test_command_judges_again(tmp_path):
    repo = with_rounds(tmp_path, one="")

    def resumed_with(command):
        return api.resume(repo, options=api.Options(settings={"verify": {"test_command": command}})).status

    assert run(repo, {"one": adds("one")}, test_command="python -m unittest nope").status == "failed"
    assert [resumed_with("python -m unittest"), resumed_with("false")] == ["clean", "failed"]


def test_allow_red_does_not_excuse_what_an_earlier_round_broke(tmp_path):
    repo = with_rounds(tmp_path, DEAD, free="gate: none", after="")
    answers = {"free": [edits({"calc.py": WRONG})], "after": adds("after")}
    stopped = run(repo, answers, allow_red=True)
    assert ["--allow-red" in stopped.next_step, "--replay" in stopped.next_step] == [True, True]
    continued = run(repo, answers, allow_red=True, start_from=2)
    assert (continued.status, continued.waivers) == ("failed", [])
