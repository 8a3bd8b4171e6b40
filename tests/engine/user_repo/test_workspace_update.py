"""A workspace is updated whole or not at all, and nothing of the user's is lost on the way."""

import contextlib
import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from gauntlet import api
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import Git, GitError
from gauntlet.core.repo.snapshots import snapshot
from gauntlet.core.repo.store import Store
from gauntlet.core.status import Paused
from gauntlet.engine.user_repo.workspace_update import EditedMeanwhile, WorkspaceUpdate

from support import git, repository, write
from support.loop import APPROVE, PROJECT, edits, finding, options, says, script
from support.user_git import files_in

BEFORE = {"edited.md": "old\n", "gone/a.md": "a\n", "folder/b.md": "b\n", "file": "c\n", ".gitignore": "*.mine\n"}
CHANGES = {
    "edited.md": b"mine, and more\n",
    "gone/a.md": None,
    "folder/b.md": None,
    "folder": b"now a file\n",
    "file": None,
    "file/c.md": b"now in a folder\n",
    "new/deep/d.md": b"d\n",
}
GIT_WRITES = ("read-tree", "checkout-index", "update-index", "update-ref", "unpack-objects")


class Killed(BaseException):
    pass


class Faults:
    """Fails the nth write, whether Python makes it or git. A full disk stays full, and the dead write no more."""

    def __init__(self, monkeypatch, fault, is_armed=True):
        self.fault = fault
        self.is_armed = is_armed
        self.left = None
        self.has_struck = False
        for name in ("rename", "replace", "mkdir", "rmdir", "unlink", "fsync", "sendfile"):
            monkeypatch.setattr(os, name, self._guarded(getattr(os, name), name))
        run = Git.run

        def guarded_git(git, *args, **more):
            if args[0] in GIT_WRITES:
                self._strike(args[0], GitError("git failed: No space left on device"))
            return run(git, *args, **more)

        monkeypatch.setattr(Git, "run", guarded_git)

    def after(self, writes):
        self.left = writes
        self.has_struck = False

    def _guarded(self, function, name):
        def guarded(*args, **more):
            self._strike(name, OSError(errno.ENOSPC, "No space left on device"))
            return function(*args, **more)

        return guarded

    def _strike(self, name, error):
        if self.left is None or not self.is_armed:
            return
        self.left -= 1
        is_lasting = self.fault == "killed" or (self.fault == "full disk" and name not in ("rename", "replace"))
        if self.left == -1 or (self.left < 0 and is_lasting):
            self.has_struck = True
            raise Killed if self.fault == "killed" else error


class Workspace:
    def __init__(self, root):
        self.root = root
        self.store = Store(root / ".git/store.git", Checkout.find(root))
        self.tip = git(root, "rev-parse", "HEAD")
        self.now = snapshot(self.store)
        self.commit = self.store.commit(self.store.edited(self.now.commit, CHANGES), [self.tip], "Result")
        self.store.export(self.commit, since=self.tip)

    def update(self, is_unedited=lambda: True):
        update = WorkspaceUpdate(self.store)
        update.apply("refs/heads/main", self.tip, self.now, self.commit, disposable=[], is_unedited=is_unedited)

    def state(self):
        return files_in(self.root), git(self.root, "rev-parse", "HEAD"), git(self.root, "ls-files", "--stage")


@pytest.fixture
def root(tmp_path):
    repo = repository(tmp_path / "repo", BEFORE)
    write(repo, {"edited.md": "mine\n", "gone/notes.mine": "ignored\n"})
    return repo


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["one error", "full disk", "killed"])
def test_a_failure_at_any_write_leaves_the_old_state_or_the_new(root, tmp_path, monkeypatch, fault):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-01-01T00:00Z")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00Z")
    control = Workspace(shutil.copytree(root, tmp_path / "control"))
    old = control.state()
    control.update()
    new = control.state()
    assert new[0]["gone/notes.mine"] == b"ignored\n"
    assert git(control.root, "status", "--porcelain") == ""
    faults = Faults(monkeypatch, fault)
    for writes in itertools.count():
        workspace = Workspace(shutil.copytree(root, tmp_path / str(writes)))
        faults.after(writes)
        with contextlib.suppress(OSError, GitError, Killed):
            workspace.update()
        faults.left = None
        if not faults.has_struck:
            break
        if fault != "one error":
            WorkspaceUpdate(workspace.store).recover()
        assert workspace.state() in (old, new), f"after {writes} writes"
        WorkspaceUpdate(workspace.store).recover()
        if workspace.state() == old:
            workspace.update()
        assert workspace.state() == new, f"after {writes} writes"
    assert writes > 2 * len(CHANGES)


@pytest.mark.parametrize("mine", ["new/deep/d.md", "new", "folder/notes.mine"])
def test_an_untracked_file_in_the_way_is_named_and_nothing_changes(root, mine):
    workspace = Workspace(root)
    write(root, {mine: "mine\n"})
    before = workspace.state()
    with pytest.raises(Paused, match=mine):
        workspace.update()
    assert workspace.state() == before


def test_an_untracked_file_that_is_what_would_be_written_is_no_obstacle(root):
    workspace = Workspace(root)
    write(root, {"new/deep/d.md": CHANGES["new/deep/d.md"]})
    workspace.update()
    assert git(root, "rev-parse", "HEAD") == workspace.commit


@pytest.mark.parametrize("name", ["edited.md", "new/deep/d.md"])
def test_a_file_that_is_saved_at_the_last_moment_is_kept(root, name):
    workspace = Workspace(root)
    before = files_in(root)
    with pytest.raises(EditedMeanwhile):
        workspace.update(is_unedited=lambda: write(root, {name: "just now\n"}) or True)
    assert files_in(root) == before | {name: b"just now\n"}


def test_an_overlooked_edit_of_a_file_that_would_change_is_named_and_kept(root):
    workspace = Workspace(root)
    workspace.now = workspace.now._replace(hidden_edits=["edited.md"])
    with pytest.raises(Paused, match=r"edited\.md"):
        workspace.update()
    assert (root / "edited.md").read_text() == "mine\n"


def test_content_that_is_only_staged_stays_staged(root):
    git(root, "add", "edited.md")
    write(root, {"edited.md": "mine, again\n"})
    Workspace(root).update()
    assert git(root, "show", ":edited.md") == "mine"


def test_a_file_that_the_user_writes_after_a_kill_is_kept_beside_the_one_it_replaced(root, monkeypatch):
    workspace = Workspace(root)
    with monkeypatch.context() as patch:
        faults = Faults(patch, "killed")
        for writes in itertools.count():
            faults.after(writes)
            with pytest.raises(Killed):
                workspace.update()
            faults.left = None
            if not (root / "edited.md").exists():
                break
            WorkspaceUpdate(workspace.store).recover()
    write(root, {"edited.md": "written anew\n"})
    kept = WorkspaceUpdate(workspace.store).recover()
    assert (root / "edited.md").read_text() == "written anew\n"
    assert (kept / "edited.md").read_text() == "mine\n"


@pytest.mark.slow
def test_after_a_kill_at_any_write_a_resume_delivers_the_tree_that_passed(tmp_path, monkeypatch):
    blocks = says(verdict="BLOCK", findings=[finding("No index", file="GUIDE.md", line=1)])
    answers = script(
        coder=[edits(PROJECT | {"GUIDE.md": "Guide\n"})],
        qa=[APPROVE, blocks, APPROVE],
        bug_fixer=[edits({"GUIDE.md": "My own line\nIndex\n"})],
    )
    built = Path(api.build("Double numbers.", parent=tmp_path, options=options(tmp_path, answers)).path)
    write(built, {"GUIDE.md": "My own line\n", "data.csv": "mine\n"})
    faults = Faults(monkeypatch, "killed", is_armed=False)
    apply = WorkspaceUpdate.apply

    def apply_with_faults(*args, **more):
        faults.is_armed = True
        try:
            apply(*args, **more)
        finally:
            faults.is_armed = False

    def resume(folder, writes):
        faults.after(writes)
        try:
            return api.resume(folder)
        except Killed:
            return None

    monkeypatch.setattr(WorkspaceUpdate, "apply", apply_with_faults)
    resume(built, 0)  # The gates pass once, and every copy goes on from there.
    for writes in itertools.count():
        copy = shutil.copytree(built, tmp_path / str(writes))
        resume(copy, writes)
        if not faults.has_struck:
            break
        receipt = resume(copy, None)
        assert receipt.status == "clean", f"after {writes} writes: {receipt.reason}"
        assert git(copy, "rev-parse", "HEAD^{tree}") == receipt.tree
        assert git(copy, "status", "--porcelain") == "?? data.csv"
        assert (copy / "GUIDE.md").read_text() == "My own line\nIndex\n"
    assert writes > 10
