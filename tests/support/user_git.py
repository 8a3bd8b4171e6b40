"""Git as a user runs it, and an author's edits as the engine takes them."""

import asyncio
import os
import subprocess
import uuid

from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.staging import stage
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.worktrees import Worktrees

from support import write

ROT13 = "tr a-zA-Z n-za-mN-ZA-M"


def plain_git(repo, *args):
    """With no identity or setting of the test's own. Returns bytes."""
    done = subprocess.run(["git", *map(str, args)], cwd=repo, env=dict(os.environ), capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def hook(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def set_filter(repo, name, clean, smudge):
    plain_git(repo, "config", f"filter.{name}.clean", clean)
    plain_git(repo, "config", f"filter.{name}.smudge", smudge)


def pool_for(repo, carry=()):
    folder = repo.parent / uuid.uuid4().hex[:8]
    return Worktrees(Store(folder / "store.git", Checkout.find(repo)), folder, carry)


def visit(pool, commit, action, for_tests=False):
    async def visiting():
        async with pool.open(commit, for_tests=for_tests) as worktree:
            return action(worktree)

    return asyncio.run(visiting())


def author(pool, edits):
    """What is staged after these edits on HEAD. They are files to write, or a function of the worktree's folder."""

    def edit(worktree):
        if callable(edits):
            edits(worktree.path)
        else:
            write(worktree.path, edits)
        return stage(worktree)

    return visit(pool, pool.store.checkout.resolve("HEAD"), edit)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}
