"""From the files in an author's worktree to the tree that the user's own `git add --all` would give."""

import contextlib
import os
import posixpath
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.files import inside, remove
from gauntlet.core.repo.checkout import LFS_POINTER
from gauntlet.core.repo.filters import LFS, RECODING, Attributes, Filters, Refused, attributes_of
from gauntlet.core.repo.git import Git, nul_separated
from gauntlet.core.repo.line_endings import with_endings_of
from gauntlet.core.repo.store import LINK_MODE, SUBMODULE_MODE, Changes, Entry, read_changes
from gauntlet.core.repo.worktrees import MAX_FILE_BYTES, Worktree

_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\x00", b"\xca\xfe\xba\xbe")  # Linux, macOS, Windows, Java


@dataclass(frozen=True)
class Staged:
    tree: str
    left_out: dict[str, str]
    """What was written and is not in the tree. Each reason completes "The file ..."."""


def stage(worktree: Worktree) -> Staged:
    """Read the files as they now stand, whatever was done to the worktree's `.git` meanwhile."""
    with tempfile.TemporaryDirectory(dir=worktree.path.parent) as scratch:
        # On a copy of the index. The real one must go on seeing these files as edited, so that the next checkout
        # replaces the author's bytes with those that a clone would get.
        index = shutil.copy2(worktree.git.env["GIT_INDEX_FILE"], scratch)
        return _Staging(worktree, worktree.git.using(GIT_INDEX_FILE=index)).finish()


class _Staging:
    def __init__(self, worktree: Worktree, git: Git) -> None:
        self._worktree = worktree
        self._git = git
        self._store = worktree.store
        self._filters = Filters(worktree.store)
        self._left_out: dict[str, str] = {}

    def finish(self) -> Staged:
        worktree = self._worktree
        changes = self._find_changes()
        ignored = set(worktree.leftovers(self._git)) - worktree.set_up
        self._left_out |= dict.fromkeys(sorted(ignored), "is ignored by git")
        self._left_out |= dict.fromkeys(worktree.edits_in_submodules(), "is inside a submodule")
        if not changes:
            return Staged(self._store.tree_of(worktree.commit), self._left_out)
        self._guard_attributes(changes)
        entries = self._store_files(changes)
        for path in self._sources_of_refused_moves(changes):
            del entries[path]
        return Staged(self._store.edited(worktree.commit, entries), self._left_out)

    def _find_changes(self) -> Changes:
        """The new ids name no blob yet: what is stored is for the user's git to say."""
        git = self._git
        for submodule in self._worktree.submodules:
            with contextlib.suppress(ValueError):
                remove(inside(self._worktree.path, submodule) / ".git")
        edits = read_changes(git.fields("diff-files", "-z", "--ignore-submodules=dirty"))
        # A file that has become a repository is gone too: its files count as plain ones.
        touched = [path for path, (_, new) in edits.items() if new and new.mode != SUBMODULE_MODE]
        if deleted := sorted(edits.keys() - touched):
            git("update-index", "-z", "--force-remove", "--stdin", stdin=nul_separated(deleted))
        written = nul_separated(touched + self._new_files())
        git("update-index", "-z", "--info-only", "--add", "--replace", "--stdin", stdin=written)
        return read_changes(git.fields("diff-index", "--cached", "-z", "--no-renames", self._worktree.commit))

    def _new_files(self) -> list[str]:
        """A repository that the author made inside the project counts as plain files."""
        new_files = self._store.untracked(self._git)
        while nested := [name for name in new_files if name.endswith("/")]:
            for folder in nested:
                remove(self._worktree.path / folder / ".git")
            new_files = self._store.untracked(self._git)
        return new_files

    def _guard_attributes(self, changes: Changes) -> None:
        """Refuse an edit of .gitattributes that takes a file out of its filter, or puts it through one."""
        edited = [path for path in changes if posixpath.basename(path) == ".gitattributes"]
        if not edited:
            return
        for path in edited:
            new = changes[path][1]
            if new and new.is_file:
                self._git("hash-object", "-w", "--", path)  # `check-attr --cached` must be able to read it.
        paths = self._git.fields("ls-files", "-z")
        before = attributes_of(self._worktree.git, paths, "--cached")
        after = attributes_of(self._git, paths, "--cached")
        if any(_recoding(before[path]) != _recoding(after[path]) for path in paths):
            self._left_out |= dict.fromkeys(edited, "changes which git filter or encoding a file is stored through")

    def _store_files(self, changes: Changes) -> dict[str, Entry | None]:
        """What each changed path becomes. Those that are refused go to `left_out`."""
        users = self._filters.attributes(changes)
        trees = self._filters.attributes_in(self._worktree.git.env["GIT_INDEX_FILE"], changes)
        moved_from = {old.id: path for path, (old, new) in changes.items() if old and not new}
        entries: dict[str, Entry | None] = {}
        unconverted: dict[str, Entry] = {}
        for path, (old, new) in changes.items():
            if path in self._left_out:
                continue
            if new is None or (old and old.id == new.id):
                entries[path] = new
                continue
            try:
                source = moved_from.get(new.id)
                if source and self._moves_in_stored_form(source, new, users[source], users[path]):
                    entries[path] = new
                    continue
                if not (old or source):
                    _check_fit_to_add(self._worktree.path / path)
                _check_same_recoding(trees[path], users[path])
                if blob := self._convert(path, old, new, users[path]):
                    entries[path] = Entry(new.mode, blob)
                else:
                    unconverted[path] = new
            except Refused as refusal:
                self._left_out[path] = str(refusal)
        entries |= self._store_as_they_are(unconverted)
        return self._with_old_line_endings(changes, entries)

    def _moves_in_stored_form(self, source: str, entry: Entry, there: Attributes, here: Attributes) -> bool:
        """Whether a file that was moved has been through its filter already. Raises Refused if it has left it."""
        name = there.get("filter")
        if not (name and entry.is_file):
            return False
        if name == here.get("filter"):
            return True
        if self._filters.hides(source, entry, name):
            raise Refused(f"was moved out of the git filter {name}, and could no longer be read")
        return False

    def _convert(self, path: str, old: Entry | None, new: Entry, attributes: Attributes) -> str | None:
        """The blob of a file that needs its own run of git. None if its bytes are stored as they are."""
        file = self._worktree.path / path
        if new.mode == LINK_MODE:
            return self._store.add_blob(os.fsencode(os.readlink(file)))  # noqa: PTH115 - Path would tidy the target
        content = file.read_bytes()
        if not self._filters.converts(content, attributes):
            return None
        if (name := attributes.get("filter")) and old and old.is_file:
            self._check_author_could_read(path, old, content, name)
        return self._filters.clean(path, content, attributes)

    def _check_author_could_read(self, path: str, old: Entry, content: bytes, name: str) -> None:
        """An edit of ciphertext or of a pointer would destroy the file. One in Git LFS may be replaced whole."""
        if not self._filters.hides(path, old, name):
            return
        if name == LFS:
            pointer = LFS_POINTER.match(self._store.read_many([old.id])[0])
            if pointer and pointer["id"] not in content:
                return
        raise Refused(f"is stored through the git filter {name}, so agents cannot read or edit it")

    def _store_as_they_are(self, files: Mapping[str, Entry]) -> dict[str, Entry]:
        blobs = self._store.add_files([self._worktree.path / path for path in files])
        return {path: Entry(entry.mode, blob) for (path, entry), blob in zip(files.items(), blobs, strict=True)}

    def _with_old_line_endings(self, changes: Changes, entries: dict[str, Entry | None]) -> dict[str, Entry | None]:
        edited = {}
        for path, new in entries.items():
            old = changes[path][0]
            if old and new and old.is_file and new.is_file and changes[path][1] != Entry(new.mode, old.id):
                edited[path] = (old, new)
        blobs = self._store.read_many([entry.id for pair in edited.values() for entry in pair])
        for (path, (_, new)), before, after in zip(edited.items(), blobs[::2], blobs[1::2], strict=True):
            mended = with_endings_of(before, after)
            if mended != after:
                entries[path] = Entry(new.mode, self._store.add_blob(mended))
            if mended == before:
                self._left_out[path] = "differs only in its line endings, or in what a git filter removes"
        return entries

    def _sources_of_refused_moves(self, changes: Changes) -> list[str]:
        """To leave out a file that was only moved would delete it from the project."""
        refused = {new.id for path, (_, new) in changes.items() if new and path in self._left_out}
        deleted = {path: old for path, (old, new) in changes.items() if old and not new}
        return [path for path, old in deleted.items() if old.id in refused and path not in self._left_out]


def _check_fit_to_add(file: Path) -> None:
    if file.is_symlink():
        return
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"is over {MAX_FILE_BYTES // 10**6} MB")
    # `go build` and `make` leave these beside the source, where tests could go on running a stale one.
    with file.open("rb") as content:
        if content.read(4) in _COMPILED:
            raise Refused("is compiled code")


def _check_same_recoding(in_tree: Attributes, in_checkout: Attributes) -> None:
    """The user's checkout may lack the tree's rule: it may be sparse, or on another branch by now."""
    for attribute, value in _recoding(in_tree).items():
        if in_checkout.get(attribute) != value:
            raise Refused(f"needs `{attribute}={value}`, which your checkout's attributes do not give it")


def _recoding(attributes: Attributes) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if name in RECODING}
