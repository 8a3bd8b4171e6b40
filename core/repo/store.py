"""A run's own repository. It borrows the user's objects and holds every attempt, accepted or not."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gauntlet.core.files import write_atomically
from gauntlet.core.paths import SHIPPED
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import Git, nul_separated

FILE_MODE, LINK_MODE, SUBMODULE_MODE = "100644", "120000", "160000"
LITTER = SHIPPED / "core/repo/never-committed"
_CREATED = "info/exclude"  # Written last, so a repository without it was cut off while it was being made.


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (LINK_MODE, SUBMODULE_MODE)


Changes = dict[str, tuple[Entry | None, Entry | None]]
"""Each path that differs, with what it was and what it is."""


class Merge(NamedTuple):
    tree: str
    conflicts: list[str]
    """If there are any, `tree` holds conflict markers in these files."""


class Snapshot(NamedTuple):
    commit: str
    left_out: list[str]
    """What the user has there that nothing ignores, and that the commit lacks."""


class Store:
    def __init__(self, path: Path, checkout: Checkout) -> None:
        self.path, self.checkout = path, checkout
        self.git = Git.of_engine(path)
        self._trees: dict[str, str] = {}
        if not (path / _CREATED).exists():
            self._create()
        if checkout.git_dir:
            # Written at each opening, since the user may have moved the repository.
            write_atomically(path / "objects/info/alternates", f"{checkout.git_dir.as_posix()}/objects\n")
            if (checkout.git_dir / "shallow").exists():
                shutil.copyfile(checkout.git_dir / "shallow", path / "shallow")

    def _create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        hashing = self.checkout.git("rev-parse", "--show-object-format") if self.checkout.git_dir else "sha1"
        self.git("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
        write_atomically(self.path / _CREATED, "")

    @cached_property
    def ignore_files(self) -> list[Path]:
        """Every source of ignore rules but the tree's own .gitignore files. A later one wins."""
        return [LITTER, *self.checkout.ignore_files]

    @cached_property
    def users_git(self) -> Git:
        """The user's git in their checkout, where their filters run. What it writes goes to this repository."""
        git = self.checkout.git.configured(self.checkout.config.strict_filters)
        return git.using(GIT_OBJECT_DIRECTORY=self.path / "objects")

    @cached_property
    def object_folders(self) -> tuple[Path, ...]:
        """What a sandbox must let commands read for git to work in a worktree."""
        lines = self.git("count-objects", "--verbose").split("\n")
        borrowed = [Path(line.removeprefix("alternate: ")) for line in lines if line.startswith("alternate: ")]
        return (self.path / "objects", *borrowed)

    @cached_property
    def empty_tree(self) -> str:
        return self.git("mktree")

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self.git("rev-parse", "--verify", f"{commit}^{{tree}}")
        return self._trees[commit]

    def entries(self, commit: str) -> dict[str, Entry]:
        listed = (line.split("\t", 1) for line in self.git.fields("ls-tree", "-r", "-z", commit))
        return {path: Entry(*about.split()[::2]) for about, path in listed}

    def read(self, commit: str, path: str) -> bytes | None:
        done = self.git.run("cat-file", "blob", f"{commit}:{path}", ok=(0, 128))
        return None if done.returncode else done.stdout

    def read_many(self, ids: Sequence[str]) -> list[bytes]:
        """The content of each blob, from one git process."""
        if not ids:
            return []
        output = self.git.run("cat-file", "--batch", stdin="\n".join(ids).encode()).stdout
        blobs = []
        at = 0
        for _ in ids:
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start].split()[-1])
            blobs.append(output[start:end])
            at = end + 1
        return blobs

    def changes(self, old: str, new: str) -> Changes:
        return read_changes(self.git.fields("diff-tree", "-r", "-z", "--no-renames", old, new))

    def diff(self, old: str, new: str, form: str = "--patch", files: Sequence[str] = ()) -> str:
        only = [f":(literal){file}" for file in files]
        return self.git.run("diff-tree", "-r", "-M", form, old, new, "--", *only).stdout.decode(errors="replace")

    def is_ancestor(self, old: str, new: str) -> bool:
        return self.git.run("merge-base", "--is-ancestor", old, new, ok=(0, 1)).returncode == 0

    def edited(self, commit: str, files: Mapping[str, Entry | bytes | None]) -> str:
        """The tree of `commit` with these files written, or deleted for None."""
        if not files:
            return self.tree_of(commit)
        lines = []
        for path, content in files.items():
            if isinstance(content, bytes):
                content = Entry(FILE_MODE, self.add_blob(content))
            mode, blob = content or ("0", "0" * len(commit))
            lines.append(f"{mode} {blob}\t{path}")
        with tempfile.TemporaryDirectory() as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git("read-tree", commit)
            git("update-index", "-z", "--add", "--replace", "--index-info", stdin=nul_separated(lines))
            return git("write-tree")

    def add_blob(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=content)

    def add_files(self, files: Sequence[Path]) -> list[str]:
        """Store each file's bytes as they are, with one git process."""
        if not files:
            return []
        quoted = ('"' + re.sub(r'["\\]', r"\\\g<0>", str(file)).replace("\n", "\\n") + '"\n' for file in files)
        return self.git(
            "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=os.fsencode("".join(quoted))
        ).split()

    @cached_property
    def _committer(self) -> Git:
        return self.git.using(None, **self.checkout.identity())

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """No ref names it: this repository is never pruned, and the journal says what each commit is."""
        text = message.replace("\0", "").strip() + "\n"
        options = [word for parent in parents for word in ("-p", parent)]
        commit = self._committer("commit-tree", *options, tree, stdin=text.encode(errors="replace"))
        self._trees[commit] = tree
        return commit

    def apply(self, before: str, after: str, onto: str) -> Merge:
        """Make the change from `before` to `after` on the tree of `onto`."""
        if self.tree_of(before) == self.tree_of(onto):
            return Merge(self.tree_of(after), [])
        # merge-tree takes no --merge-base before git 2.40, so give both sides that parent.
        sides = [self.commit(self.tree_of(side), [before], "Side of a merge") for side in (onto, after)]
        return self.merge(*sides)

    def merge(self, one: str, other: str) -> Merge:
        done = self.git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other, ok=(0, 1))
        tree, *conflicts = done.stdout.decode(errors="surrogateescape").split("\0")[:-1]
        # A conflict between folder renames names no file.
        return Merge(tree, conflicts or (["."] if done.returncode else []))

    def snapshot(self, wanted: Callable[[str], bool] = lambda name: True) -> Snapshot:
        """A commit of the user's files as they stand, with the untracked ones that are `wanted`.

        Their index and objects are not written to.
        """
        head = self.checkout.fetched("HEAD")
        with tempfile.TemporaryDirectory() as scratch:
            index, root = Path(scratch, "index"), self.checkout.root
            if self.checkout.git_dir:
                git = self.users_git.using(GIT_INDEX_FILE=index)
                if (theirs := root / self.checkout.git("rev-parse", "--git-path", "index")).exists():
                    shutil.copy2(theirs, index)
                _see_hidden_edits(git)
            else:
                git = self.git.using(root, GIT_WORK_TREE=root, GIT_INDEX_FILE=index)
            untracked = self.untracked(git)
            new_files = [name for name in untracked if not name.endswith("/") and wanted(name)]
            git("add", "--update")
            git("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_separated(new_files))
            tree = git("write-tree")
        left_out = sorted(set(untracked) - set(new_files)) + self.checkout.edited_submodules()
        if head and self.tree_of(head) == tree:
            return Snapshot(head, left_out)
        return Snapshot(self.commit(tree, [head] if head else [], "Uncommitted work"), left_out)

    def untracked(self, git: Git) -> list[str]:
        """New files that nothing ignores. A nested repository comes as its folder, ending in a slash."""
        sources = [f"--exclude-from={file}" for file in self.ignore_files]
        return git.fields("ls-files", "-z", "--others", "--exclude-per-directory=.gitignore", *sources)

    def export(self, commit: str, since: str) -> None:
        """Copy into the user's repository the objects that `commit` has and `since` has not."""
        pack = self.git.run(
            "pack-objects", "--revs", "--local", "--stdout", "-q", stdin=f"{commit}\n^{since}\n".encode()
        )
        self.checkout.git("unpack-objects", "-q", stdin=pack.stdout)


def read_changes(fields: list[str]) -> Changes:
    """Parse the raw output of `diff-tree -z` or `diff-index -z`."""
    changes: Changes = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = about[1:].split()
        old = None if status == "A" else Entry(old_mode, old_id)
        new = None if status == "D" else Entry(new_mode, new_id)
        changes[path] = (old, new)
    return changes


def _see_hidden_edits(git: Git) -> None:
    """Undo, in a copied index, the flags that make git overlook edits to files that are there."""
    listed = git.fields("ls-files", "-z", "-v")
    hidden = [entry[2:] for entry in listed if entry[0] in "hsS" and (git.cwd / entry[2:]).exists()]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
        git("update-index", "-z", flag, "--stdin", stdin=nul_separated(hidden))
