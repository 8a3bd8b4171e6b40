"""Kill runs at seeded points. `--kills N` sets how many points there are for each kind of run."""

import json
import random
import subprocess
import time
from types import SimpleNamespace

import pytest

from support import GAUNTLET, gauntlet, git
from support.isolation import isolated_folder
from support.loop import (
    APPROVE,
    CLEAN,
    GOOD,
    NO_ISSUES,
    PROJECT,
    PROVEN_BUG,
    WRONG,
    WRONG_FOR_NEGATIVES,
    edits,
    existing,
    gap,
    plan,
    saved,
    says,
    script,
    task,
)

pytestmark = pytest.mark.slow
BLOCK = says(verdict="BLOCK", summary="No.")

# A build with a gap, conflicting tasks, failing tests, a proven finding and a block.
BUILD = script(
    architect=[plan(task("T1"), task("T2", needs=["T1"]), task("T3", needs=["T1"]))],
    coder__T1=[gap(), edits(PROJECT | {"calc.py": WRONG})],
    coder__T2=[edits({"shared.md": "2\n"})],
    coder__T3=[edits({"shared.md": "3\n"})],
    weakness_router=[says(remedy="record_assumption", text="Integers.")],
    bug_fixer=[edits({"calc.py": WRONG_FOR_NEGATIVES}), edits({"calc.py": GOOD})],
    tester=[PROVEN_BUG, NO_ISSUES],
    security=[BLOCK, CLEAN],
)

# Rounds that are reviewed (a), retried (b), undone (c) and in conflict with an earlier one (d).
ROUNDS = {
    ".claude/rounds/a.md": "---\nreview: true\n---\nTidy.\n",
    ".claude/rounds/b.md": "---\nmax_retries: 1\n---\nTidy.\n",
    ".claude/rounds/c.md": "---\ngate: soft\nreview: true\n---\nTidy.\n",
    ".claude/rounds/d.md": "---\n\n---\nTidy.\n",
}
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
    """Return the command's arguments, and the repository that it works in."""
    if mode == "build":
        return ["Double numbers.", "--name", "calc", "--replay", saved(folder, BUILD)], folder / "workspace/calc"
    repo = existing(folder, ROUNDS)
    return ["quality", "--project-dir", repo, "--rounds", "a b c d", "--replay", saved(folder, QUALITY)], repo


def journal_in(repo):
    return next(repo.glob(".git/gauntlet/runs/*/journal.jsonl"), None)


def entries(repo):
    """Return the journal's entries so far, without its header or a half-written last line."""
    journal = journal_in(repo)
    if journal is None:
        return []
    return [json.loads(line) for line in journal.read_bytes().split(b"\n")[1:-1]]


def finished_calls(repo):
    return [entry["key"] for entry in entries(repo) if entry["kind"] == "call"]


def attempts(repo):
    """Return the keys of the finished calls without their redo counts, since redoing depends on timing."""
    return {key.partition("~")[0] for key in finished_calls(repo)}


@pytest.fixture(scope="module", params=["build", "quality"])
def undisturbed(request, tmp_path_factory):
    """The same run, when nothing kills it."""
    with isolated_folder(tmp_path_factory) as folder:
        args, repo = prepare(request.param, folder)
        ended = gauntlet(*args, cwd=folder)
    assert ended["status"] == "clean", ended["reason"]
    return SimpleNamespace(mode=request.param, repo=repo, tree=ended["tree"])


def run_and_kill(mode, folder, *, after_entries, delay):
    """Kill a run `delay` seconds after its journal reaches that length. Return its repository."""
    args, repo = prepare(mode, folder)
    with subprocess.Popen([GAUNTLET, *args], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while len(entries(repo)) < after_entries and run.poll() is None:
            time.sleep(0.01)
        time.sleep(delay)
        run.kill()
    return repo


def test_a_killed_run_resumes_to_the_same_tree_and_repeats_no_finished_call(tmp_path, undisturbed, seed):
    rng = random.Random(f"{undisturbed.mode} {seed}")
    after_entries = rng.randint(2, len(entries(undisturbed.repo)) - 1)
    delay = rng.choice([0, rng.uniform(0, 0.2)])
    repo = run_and_kill(undisturbed.mode, tmp_path, after_entries=after_entries, delay=delay)
    finished_before = len(finished_calls(repo))
    if rng.random() < 0.3:
        with journal_in(repo).open("ab") as journal:
            journal.write(b'{"kind":"call","key":"torn')

    ended = gauntlet("--resume", repo, cwd=tmp_path)

    assert ended["status"] == "clean", ended["reason"]
    assert git(repo, "rev-parse", f"{ended['branch']}^{{tree}}") == undisturbed.tree
    assert git(repo, "status", "--porcelain") == ""
    assert ended.stderr.count("asking script") == len(finished_calls(repo)) - finished_before
    assert attempts(repo) == attempts(undisturbed.repo)
