import datetime
import json
import subprocess
from pathlib import Path

import pytest

from gauntlet import api

from support import GAUNTLET, gauntlet, git, repository, snapshot, write
from support.loop import (
    APPROVE,
    GOOD,
    OWN_TEST,
    edits,
    existing,
    options,
    saved,
    steps,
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


@pytest.mark.slow
def test_an_ungated_round_lands_but_cannot_make_the_branch_clean(tmp_path):
    repo = with_rounds(tmp_path, DEAD, free="gate: none", after="")
    receipt = run(repo, {"free": [edits({"tests/test_old.py": None})], "after": adds("after")})
    assert (outcomes(receipt), receipt.status) == ({"free": "committed", "after": "committed"}, "failed")


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_ignored_file_that_the_tests_need_is_named_and_can_be_carried(tmp_path, prompts):
    needs_env = unit_test("open('.env').read(), 'MODE=local\\n'", "env")
    repo = with_rounds(tmp_path, {"tests/test_env.py": needs_env}, tidy="")
    write(repo, {".env": "MODE=local\n"})
    refused = run(repo, {"tidy": adds("tidy")}, allow_red=True)
    assert (refused.calls, "--carry .env" in refused.reason) == ([], True)
    receipt = run(repo, {"tidy": adds("tidy")}, carry=[".env"])
    assert (receipt.status, ".env" in git(repo, "ls-tree", "--name-only", receipt.branch).split()) == ("clean", False)


@pytest.mark.slow
def test_with_no_tests_only_audit_tests_may_go_first(tmp_path):
    repo = repository(tmp_path / "bare", {"calc.py": GOOD, ".claude/rounds/tidy.md": ROUND.format("")})
    assert run(repo, {"tidy": adds("tidy")}).calls == []
    idle = run(repo, {"audit-tests": [edits({})], "tidy": adds("tidy")})
    assert (idle.status, steps(idle)) == ("not_reviewed", ["round:audit-tests"])
    tests = edits({"tests/__init__.py": "", "tests/test_calc.py": OWN_TEST})
    assert run(repo, {"audit-tests": [tests], "tidy": adds("tidy")}).status == "clean"


@pytest.mark.slow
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


@pytest.mark.slow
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
