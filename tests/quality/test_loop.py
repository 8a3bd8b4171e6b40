"""A quality run from start to finish: when it may begin, and what it delivers."""

import datetime
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import GAUNTLET, gauntlet, git, repository, snapshot, write
from support.isolation import isolated_folder
from support.loop import (
    APPROVE,
    GOOD,
    OWN_TEST,
    PROJECT,
    edits,
    existing,
    saved,
    steps,
    subjects,
    unit_test,
    waived,
)
from support.rounds import DEAD_CODE, adds, outcomes, round_file, run_rounds, with_rounds

pytestmark = pytest.mark.slow

BUILT_IN_PREFIXES = ["test", "refactor", "refactor", "fix", "fix", "fix", "fix", "refactor", "chore", "chore", "style"]


def dirty_repository(folder):
    """Make a repository with a stash, staged, untracked and ignored files, and a hook that writes a file."""
    repo = existing(folder)
    write(repo, {"calc.py": "stashed"})
    git(repo, "stash")
    write(repo, {"staged.txt": "a", ".env": "A=1", "untracked.txt": "b"})
    git(repo, "add", "staged.txt")
    hook = ".git/hooks/reference-transaction"
    write(repo, {hook: "#!/bin/sh\ntouch hooked\n"})
    (repo / hook).chmod(0o755)
    return repo


@pytest.fixture(scope="module")
def all_rounds(tmp_path_factory):
    """Every built-in round, run on a dirty repository through the `quality-pipeline` command."""
    with isolated_folder(tmp_path_factory) as folder:
        repo = dirty_repository(folder)
        before = snapshot(repo)
        names = [round["name"] for round in gauntlet("quality", "--dry-run", cwd=repo)["rounds"]]
        answers = {f"round:{name}": adds(name) for name in names} | {"reviewer": [APPROVE]}

        command = [Path(GAUNTLET).with_name("quality-pipeline"), "--project-dir", repo, "--log-dir", "logs"]
        command += ["--worktree", "--worktree-symlinks", ".env", "--replay", saved(folder, answers)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

        return SimpleNamespace(
            repo=repo,
            before=before,
            names=names,
            done=done,
            branch=f"quality/{datetime.date.today()}-{git(repo, 'rev-parse', 'HEAD')[:7]}",
            logs=folder / "logs",
            status=gauntlet("status", repo, cwd=folder),
        )


def test_every_built_in_round_makes_one_commit_on_a_new_branch(all_rounds):
    expected = [f"{prefix}: Explain {name}" for prefix, name in zip(BUILT_IN_PREFIXES, all_rounds.names, strict=True)]
    assert subjects(all_rounds.repo, f"main..{all_rounds.branch}") == expected


def test_the_built_in_rounds_take_eleven_calls_and_four_reviews(all_rounds):
    assert all_rounds.status["calls"] == 15


def test_a_dirty_checkout_is_untouched_and_the_user_is_told_what_was_left_out(all_rounds):
    assert snapshot(all_rounds.repo) == all_rounds.before
    assert "Uncommitted work is left out" in all_rounds.done.stderr


def test_each_round_has_a_log(all_rounds):
    assert len(list(all_rounds.logs.glob("*.log"))) == 11


def test_an_analyzer_that_did_not_run_is_named(all_rounds):
    assert "codegraph-unused did not run" in all_rounds.done.stderr


def test_the_run_ends_with_the_command_that_merges_its_branch(all_rounds):
    assert f"merge {all_rounds.branch}" in all_rounds.done.stdout


def test_a_round_with_no_gate_lands_but_cannot_make_the_branch_clean(tmp_path):
    repo = with_rounds(tmp_path, DEAD_CODE, free="gate: none", after="")

    receipt = run_rounds(repo, {"free": [edits({"tests/test_old.py": None})], "after": adds("after")})

    assert outcomes(receipt) == {"free": "committed", "after": "committed"}
    assert receipt.status == "failed", receipt.reason


TIDY = {"tidy": adds("tidy")}
FAILING_TEST = {"tests/test_red.py": unit_test("calc.double(1), 3", "red")}


def test_a_test_that_fails_already_stops_the_run_before_any_call(tmp_path):
    repo = with_rounds(tmp_path, FAILING_TEST, tidy="")

    receipt = run_rounds(repo, TIDY)

    assert receipt.status == "failed", receipt.reason
    assert "test_red" in receipt.reason
    assert receipt.calls == []
    assert git(repo, "branch", "--list", "quality/*") == ""


def test_allow_red_waives_a_test_that_fails_already(tmp_path):
    receipt = run_rounds(with_rounds(tmp_path, FAILING_TEST, tidy=""), TIDY, allow_red=True)

    assert receipt.status == "clean", receipt.reason
    assert waived(receipt) == ["tests/test_red.py::Test::test_red"]


@pytest.fixture
def needs_env_file(tmp_path):
    """A repository whose tests read the ignored file .env."""
    test = unit_test("open('.env').read(), 'MODE=local\\n'", "env")
    repo = with_rounds(tmp_path, {"tests/test_env.py": test}, tidy="")
    write(repo, {".env": "MODE=local\n"})
    return repo


def test_an_ignored_file_that_the_tests_need_is_named_even_under_allow_red(needs_env_file):
    receipt = run_rounds(needs_env_file, TIDY, allow_red=True)

    assert receipt.calls == []
    assert "--carry .env" in receipt.reason


def test_a_carried_file_reaches_the_tests_and_is_not_committed(needs_env_file):
    receipt = run_rounds(needs_env_file, TIDY, verify={"carry": [".env"]})

    assert receipt.status == "clean", receipt.reason
    assert ".env" not in git(needs_env_file, "ls-tree", "--name-only", receipt.branch).split()


@pytest.fixture
def untested(tmp_path):
    return repository(tmp_path / "untested", {"calc.py": GOOD, ".claude/rounds/tidy.md": round_file()})


def test_a_project_with_no_tests_cannot_begin_with_an_ordinary_round(untested):
    assert run_rounds(untested, TIDY).calls == []


def test_a_project_with_no_tests_stops_if_audit_tests_adds_none(untested):
    receipt = run_rounds(untested, {"audit-tests": [edits({})]} | TIDY)

    assert receipt.status == "not_reviewed", receipt.reason
    assert steps(receipt) == ["round:audit-tests"]


def test_a_project_with_no_tests_goes_on_once_audit_tests_adds_some(untested):
    adds_tests = edits({"tests/__init__.py": "", "tests/test_calc.py": OWN_TEST})
    receipt = run_rounds(untested, {"audit-tests": [adds_tests]} | TIDY)
    assert receipt.status == "clean", receipt.reason


@pytest.fixture(scope="module")
def in_a_subfolder(tmp_path_factory):
    """A round on a project in a subfolder, with a detached HEAD, commit signing and mixed line endings."""
    files = PROJECT | {
        "notes.txt": "a\r\nb\nc\r\n",
        ".claude/rounds/tidy.md": "\ufeff" + round_file().replace("\n", "\r\n"),
    }
    change = edits({"app é/notes.txt": "a\nnew\nb\nc\n", "outside.txt": ""})
    with isolated_folder(tmp_path_factory) as folder:
        repo = repository(folder / "mono", {f"app é/{name}": text for name, text in files.items()})
        git(repo, "checkout", "--detach")
        git(repo, "config", "commit.gpgsign", "true")
        return SimpleNamespace(repo=repo, receipt=run_rounds(repo / "app é", {"tidy": [change]}))


def test_a_round_changes_only_its_projects_subfolder(in_a_subfolder):
    receipt = in_a_subfolder.receipt
    assert receipt.status == "clean", receipt.reason
    changed = git(in_a_subfolder.repo, "-c", "core.quotePath=false", "diff", "--name-only", "HEAD", receipt.branch)
    assert changed == "app é/notes.txt"


def test_a_round_keeps_each_lines_ending(in_a_subfolder):
    show = ["git", "show", f"{in_a_subfolder.receipt.branch}:app é/notes.txt"]
    assert subprocess.check_output(show, cwd=in_a_subfolder.repo) == b"a\r\nnew\r\nb\nc\r\n"


def test_a_user_who_signs_commits_is_told_that_these_are_not_signed(in_a_subfolder):
    assert "not signed" in "\n".join(in_a_subfolder.receipt.notices)
