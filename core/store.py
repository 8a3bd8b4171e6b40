"""A run's own repository. It borrows the user's objects and holds every attempt, accepted or not."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .checkout import Checkout
from .files import write_atomically
from .git import Git, nul_separated
from .paths import SHIPPED

FILE_MODE, LINK_MODE, SUBMODULE_MODE = "100644", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    id: str


class Merge(NamedTuple):
    tree: str
    conflicts: list[str]
    """If there are any, `tree` holds conflict markers in these files."""


class Store:
    def __init__(self, path: Path, checkout: Checkout) -> None:
        self.path, self.checkout = path, checkout
        self.git = Git.of_engine(path)
        self.excludes = path / "info" / "exclude"
        self._trees: dict[str, str] = {}
        if not self.excludes.exists():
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
        sources = [SHIPPED / "core/data/never-committed"]
        sources += self.checkout.git_dir.glob("info/exclude") if self.checkout.git_dir else []
        write_atomically(self.excludes, "\n".join(each.read_text("utf-8", "replace") for each in sources))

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
        output, blobs, at = self.git.run("cat-file", "--batch", stdin="\n".join(ids).encode()).stdout, [], 0
        for _ in ids:
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start].split()[-1])
            blobs.append(output[start:end])
            at = end + 1
        return blobs

    def changes(self, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
        """Each path that differs, with what it was and what it is."""
        fields, changes = self.git.fields("diff-tree", "-r", "-z", "--no-renames", old, new), {}
        for about, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = about[1:].split()
            was, now = Entry(old_mode, old_id), Entry(new_mode, new_id)
            changes[path] = (None if status == "A" else was, None if status == "D" else now)
        return changes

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

    def snapshot(self, wanted: Callable[[str], bool] = lambda name: True) -> str:
        """A commit of the user's files as they stand, with the untracked ones that are `wanted`.

        Their index and objects are not written to.
        """
        head = self.checkout.fetched("HEAD")
        with tempfile.TemporaryDirectory() as scratch:
            index, root = Path(scratch, "index"), self.checkout.root
            if self.checkout.git_dir:
                git = self.checkout.git.using(GIT_INDEX_FILE=index, GIT_OBJECT_DIRECTORY=self.path / "objects")
                if (theirs := root / self.checkout.git("rev-parse", "--git-path", "index")).exists():
                    shutil.copy2(theirs, index)
                _see_hidden_edits(git)
            else:
                git = self.git.using(root, GIT_WORK_TREE=root, GIT_INDEX_FILE=index)
            tree = self.stage(git, [name for name in self.untracked(git) if not name.endswith("/") and wanted(name)])
        if head and self.tree_of(head) == tree:
            return head
        return self.commit(tree, [head] if head else [], "Uncommitted work")

    def untracked(self, git: Git) -> list[str]:
        """New files that nothing ignores. A nested repository comes as its folder, ending in a slash."""
        return git.fields("ls-files", "-z", "--others", "--exclude-standard", f"--exclude-from={self.excludes}")

    def ignored(self, git: Git) -> list[str]:
        """New files that the project's own rules ignore. Whole folders, such as caches, are passed over."""
        listed = git.fields("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
        return [name for name in listed if not name.endswith(("/", ".pyc", ".venv", "node_modules", ".coverage"))]

    def stage(self, git: Git, new_files: list[str]) -> str:
        git("add", "--update")
        git("update-index", "-z", "--add", "--replace", "--stdin", stdin=nul_separated(new_files))
        return git("write-tree")

    def export(self, commit: str, since: str) -> None:
        """Copy into the user's repository the objects that `commit` has and `since` has not."""
        pack = self.git.run(
            "pack-objects", "--revs", "--local", "--stdout", "-q", stdin=f"{commit}\n^{since}\n".encode()
        )
        self.checkout.git("unpack-objects", "-q", stdin=pack.stdout)


def _see_hidden_edits(git: Git) -> None:
    """Undo, in a copied index, the flags that make git overlook edits to files that are there."""
    listed = git.fields("ls-files", "-z", "-v")
    hidden = [entry[2:] for entry in listed if entry[0] in "hsS" and (git.cwd / entry[2:]).exists()]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
        git("update-index", "-z", flag, "--stdin", stdin=nul_separated(hidden))
