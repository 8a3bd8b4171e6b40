"""Repositories as people really clone and configure them."""

import os
import shutil

import pytest

from gauntlet import api

from support import commit, git
from support.loop import GOOD, OWN_TEST, PROJECT, edits, existing, options, unit_test

pytestmark = pytest.mark.slow
FILES = {"docs/guide.md": "old\n", ".claude/rounds/tidy.md": "Tidy.\n", os.fsdecode(b"caf\xe9\n.txt"): ""}


def cloned(folder, *flags, hashing="sha1"):
    origin = folder / "origin"
    git(folder, "init", "--quiet", f"--object-format={hashing}", origin)
    git(origin, "config", "uploadpack.allowFilter", "true")
    commit(origin, PROJECT | FILES)
    commit(origin, {"calc.py": f"{GOOD}# Later.\n", "tests/test_calc.py": f"{OWN_TEST}# Later.\n"})
    git(folder, "clone", "--quiet", *flags, origin.as_uri(), "clone")
    return folder / "clone"


def sparse_and_blobless(folder):
    clone = cloned(folder, "--filter=blob:none", "--sparse")
    git(clone, "sparse-checkout", "set", "--sparse-index", "tests", ".claude")
    return clone


def worktree_of_a_bare_clone(folder):
    git(cloned(folder, "--bare"), "worktree", "add", "--quiet", folder / "work")
    return folder / "work"


LAYOUTS = {
    "treeless": lambda folder: cloned(folder, "--filter=tree:0"),
    "sparse and blobless": sparse_and_blobless,
    "SHA-256 with autocrlf": lambda folder: cloned(folder, "--config=core.autocrlf=true", hashing="sha256"),
    "worktree of a bare clone": worktree_of_a_bare_clone,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_is_verified_and_a_round_changes_only_what_its_author_did(tmp_path, layout):
    repo = LAYOUTS[layout](tmp_path)
    assert api.verify(repo, base="HEAD~1").status == "clean"
    answers = {"round": [edits({"docs/guide.md": "new\n"})]}
    receipt = api.quality(repo, options=options(tmp_path, answers, quality={"rounds": ["tidy"]}))
    assert (receipt.status, git(repo, "diff", "--numstat", "HEAD", receipt.branch)) == ("clean", "1\t1\tdocs/guide.md")


@pytest.mark.parametrize("lacking", ["blob:none", "tree:0"])
def test_history_that_a_partial_clone_lacks_is_scanned_and_pushed_to_a_fork_that_is_behind(tmp_path, lacking):
    origin = cloned(tmp_path).with_name("origin")
    git(tmp_path, "clone", "--quiet", "--bare", origin, "fork.git")
    for version in "123":
        commit(origin, {"docs/guide.md": version})
    git(tmp_path, "clone", "--quiet", f"--filter={lacking}", "--origin=upstream", origin.as_uri(), "partial")
    git(tmp_path / "partial", "remote", "add", "origin", tmp_path / "fork.git")
    answers = {"round": [edits({"docs/guide.md": "new\n"})]}
    chosen = options(tmp_path, answers, quality={"rounds": ["tidy"]}, delivery={"push": True})
    receipt = api.quality(tmp_path / "partial", options=chosen)
    assert receipt.status == "clean", receipt.reason
    assert git(tmp_path / "fork.git", "show", f"{receipt.branch}:docs/guide.md") == "new"


def test_a_partial_clone_whose_remote_is_gone_is_named_as_the_cause(tmp_path):
    repo = cloned(tmp_path, "--filter=blob:none")
    shutil.rmtree(tmp_path / "origin")
    with pytest.raises(api.GauntletError, match="partial clone"):
        api.verify(repo, base="HEAD~1")


def test_a_branch_is_a_base_where_head_left_it_and_a_commit_is_one_as_it_is(tmp_path):
    repo = existing(tmp_path)
    fork = git(repo, "rev-parse", "HEAD")
    newer = {"half.py": "HALF = 4\n", "tests/test_half.py": unit_test("half.HALF, 4", "half", "half")}
    tip = commit(repo, newer)
    git(repo, "switch", "--create", "mine", fork)
    commit(repo, {"notes.md": ""})
    by_branch, by_commit = (api.verify(repo, base=base) for base in ("main", tip))
    assert (by_branch.status, by_branch.base, by_commit.status, by_commit.base) == ("clean", fork, "failed", tip)
