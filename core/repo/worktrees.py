"""Folders that the engine owns, in which agents and tests work.

They are not `git worktree`s, which would share the repository's refs and configuration with whatever runs there. The
engine keeps each one's index outside it, and the `.git` inside is a throwaway that the engine never reads.
"""

import asyncio
import contextlib
import itertools
import re
import shutil
import tempfile
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from gauntlet.core.files import inside, remove
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.filters import LFS, Filters, attributes_of
from gauntlet.core.repo.git import Git, GitError
from gauntlet.core.repo.store import LITTER, SUBMODULE_MODE, Store
from gauntlet.core.sandbox.mounts import WORK_PREFIX
from gauntlet.core.status import GauntletError
from gauntlet.core.text import digest

MAX_FILE_BYTES = 20_000_000
_ATTRIBUTES = ".gitattributes"


@dataclass
class Worktree:
    path: Path
    git: Git
    store: Store
    commit: str = ""
    for_tests: bool = False
    readable: tuple[Path, ...] = ()
    """Paths outside it that a sandbox must let its commands read."""
    submodules: dict[str, Git] = field(default_factory=dict)
    """Each with the git that checked it out, nested ones included."""
    supplied: set[str] = field(default_factory=set)
    """Tracked files that differ from their stored form on purpose: LFS content, and carried files, decrypted."""
    set_up: set[str] = field(default_factory=set)
    """The leftovers that were there before an author began."""

    def leftovers(self, git: Git | None = None) -> list[str]:
        """The untracked files, ignored ones included, but for caches. A folder that is all untracked is one entry."""
        folders = ("--directory", "--no-empty-directory")
        return (git or self.git).fields("ls-files", "-z", "--others", *folders, f"--exclude-from={LITTER}")

    def edits_in_submodules(self) -> list[str]:
        edits = []
        for name, git in self.submodules.items():
            if git.cwd.is_dir() and git.cwd.resolve() == git.cwd:
                changed = git.fields("ls-files", "-z", "--modified") + self.store.untracked(git)
                edits += [f"{name}/{path}" for path in changed]
        return edits


class Worktrees:
    """A pool: checking out over an old worktree touches only the files that differ."""

    def __init__(self, store: Store, folder: Path, carry: Sequence[str] = (), read_only_links: bool = False) -> None:
        """`carry` names paths that no clone has. With `read_only_links`, a sandbox guards linked folders."""
        self.store, self.folder = store, folder
        self._carried = carried_names(store.checkout, carry)
        self._tracked_and_carried = {name for name in self._carried if _tracked(store.checkout, name)}
        self._read_only_links = read_only_links
        self._idle: list[Worktree] = []
        self._numbers = itertools.count(1)

    @property
    def carried(self) -> list[Path]:
        return [self.store.checkout.root / name for name in self._carried]

    @contextlib.asynccontextmanager
    async def open(self, commit: str, *, for_tests: bool = False) -> AsyncIterator[Worktree]:
        """A fresh checkout of `commit`. Only those `for_tests` get the carried paths and the content of LFS files."""
        self._idle.sort(key=lambda idle: idle.for_tests == for_tests)
        worktree = await asyncio.to_thread(self._check_out, self._idle.pop() if self._idle else None, commit, for_tests)
        yield worktree
        self._idle.append(worktree)  # Not after an exception, when something may still be writing there.

    async def reset(self, worktree: Worktree) -> None:
        """Drop whatever was done in an author's worktree."""
        await asyncio.to_thread(self._fill, worktree, worktree.commit, False)

    def _check_out(self, used: Worktree | None, commit: str, for_tests: bool) -> Worktree:
        if used:
            with contextlib.suppress(GitError, OSError):  # Its last user may have left it past cleaning.
                return self._fill(used, commit, for_tests)
        return self._fill(self._new(), commit, for_tests)

    def _fill(self, worktree: Worktree, commit: str, for_tests: bool) -> Worktree:
        remove(worktree.path / ".git")
        worktree.git("read-tree", "--reset", "-u", commit)
        if worktree.commit:
            keeps_bytecode = worktree.for_tests and for_tests
            removed = _clean_but_for_bytecode(worktree) if keeps_bytecode else worktree.git("clean", "-ffdx")
            if _ATTRIBUTES in removed or self._attributes_differ(worktree.commit, commit):
                _write_every_file_again(worktree, commit)
        worktree.submodules, worktree.supplied, worktree.set_up = {}, set(), set()
        worktree.commit, worktree.for_tests, worktree.readable = commit, for_tests, self.store.object_folders
        self._add_git_metadata(worktree)
        self._add_submodules(worktree, worktree.git)
        if for_tests:
            self._add_lfs_content(worktree)
            self._add_carried(worktree)
        return worktree

    def _attributes_differ(self, old: str, new: str) -> bool:
        """Git does not rewrite an unchanged file whose attributes have changed."""
        files = f":(glob)**/{_ATTRIBUTES}"
        return old != new and bool(self.store.git("diff-tree", "-r", "--name-only", old, new, "--", files))

    def _new(self) -> Worktree:
        slot = self.folder / str(next(self._numbers))
        path = slot / (re.sub(r"[^\w-]", "_", self.store.checkout.root.name, flags=re.ASCII) or "project")
        path.mkdir(parents=True)
        git = self.store.git.using(path, GIT_WORK_TREE=path, GIT_INDEX_FILE=slot / ".index")
        return Worktree(path, git.configured(self.store.checkout.config.checkout_settings), self.store)

    @cached_property
    def _tags(self) -> str:
        checkout = self.store.checkout
        listing = "--format=%(objectname) %(refname)"
        return checkout.git("for-each-ref", listing, "refs/tags") if checkout.git_dir else ""

    def _add_git_metadata(self, worktree: Worktree) -> None:
        """Builds read their version from git, and agents read the log."""
        folder = worktree.path / ".git"
        for name in ("refs", "objects/info", "info"):
            (folder / name).mkdir(parents=True)
        config = (self.store.path / "config").read_text("utf-8").replace("bare = true", "bare = false")
        for key in ("autocrlf", "eol"):
            if value := worktree.git.settings.get(f"core.{key}"):
                config += f"[core]\n\t{key} = {value}\n"
        for name, text in {
            "HEAD": worktree.commit,
            "config": config,
            "packed-refs": self._tags,
            "objects/info/alternates": f"{self.store.path.as_posix()}/objects",
        }.items():
            (folder / name).write_bytes(f"{text}\n".encode(errors="surrogateescape") if text else b"")
        shutil.copy2(worktree.git.env["GIT_INDEX_FILE"], folder / "index")
        (folder / "info/exclude").write_bytes(b"\n".join(file.read_bytes() for file in self.store.ignore_files))
        if (self.store.path / "shallow").exists():
            shutil.copyfile(self.store.path / "shallow", folder / "shallow")

    def _add_submodules(self, worktree: Worktree, outer: Git) -> None:
        """Check each out at its recorded commit, from the user's copy."""
        for path, commit in _submodules(outer).items():
            target = outer.cwd / path
            name = target.relative_to(worktree.path).as_posix()
            remove(target)
            target.mkdir(parents=True)
            index = worktree.path.with_name(f".index-{digest(name)}")
            index.unlink(missing_ok=True)
            inner = worktree.git.using(target, GIT_WORK_TREE=target, GIT_INDEX_FILE=index)
            source = self.store.checkout.root / name
            if (source / ".git").exists():  # If not, it is empty in the user's checkout too.
                git_dir = Git.of_user(source)("rev-parse", "--absolute-git-dir")
                inner = inner.using(GIT_OBJECT_DIRECTORY=Path(git_dir, "objects"))
                if inner.maybe("cat-file", "-e", commit) is None:
                    raise GauntletError(
                        f"The submodule {name} lacks the commit {commit[:10]}.",
                        "Run `git submodule update --recursive`.",
                    )
                inner("read-tree", "--reset", "-u", commit)
                self._add_submodules(worktree, inner)
            worktree.submodules[name] = inner

    def _add_lfs_content(self, worktree: Worktree) -> None:
        if not self.store.checkout.lfs_folder:
            return
        for name in worktree.git.fields("ls-files", "-z", f":(attr:filter={LFS})"):
            file = worktree.path / name
            if not file.is_symlink() and (content := self.store.checkout.lfs_content(file.read_bytes())):
                shutil.copyfile(content, file)
                worktree.supplied.add(name)

    def _add_carried(self, worktree: Worktree) -> None:
        for name, source in zip(self._carried, self.carried, strict=True):
            if name in self._tracked_and_carried:
                self._decrypt(worktree, name)
                continue
            try:
                target = inside(worktree.path, str(Path(name).parent)) / Path(name).name
            except ValueError:
                continue  # A committed link would lead the copy out of the worktree.
            remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file():
                shutil.copy(source, target)
            elif self._read_only_links:
                target.symlink_to(source.resolve(), target_is_directory=True)
                worktree.readable += (source.resolve(),)
            else:
                shutil.copytree(source, target, symlinks=True)

    def _decrypt(self, worktree: Worktree, carried: str) -> None:
        """Put the judged tree's files under a carried path through the user's filters."""
        filters = Filters(self.store)
        entries = self.store.entries(worktree.commit)
        files = [path for path, entry in entries.items() if entry.is_file and Path(path).is_relative_to(carried)]
        for path, attributes in filters.attributes(files).items():
            if attributes.get("filter", LFS) != LFS:
                (worktree.path / path).write_bytes(filters.smudge(path, entries[path].id))
                worktree.supplied.add(path)


def _write_every_file_again(worktree: Worktree, commit: str) -> None:
    for entry in worktree.path.iterdir():
        remove(entry)
    worktree.git("read-tree", "--reset", "-u", commit)


def _clean_but_for_bytecode(worktree: Worktree) -> str:
    """Compiling is most of a quick Python suite's time, so what was compiled from an untouched file may stay."""
    for name in worktree.git.fields("ls-files", "-z", "--others", "--", "*__pycache__/*"):
        compiled = worktree.path / name
        source = compiled.parent.with_name(compiled.name.partition(".")[0] + ".py")
        is_bytecode = compiled.suffix == ".pyc" and compiled.parent.name == "__pycache__" and source.is_file()
        # Python's own check goes by whole seconds and size, which a probe's edit can leave as they were.
        if not (is_bytecode and source.stat().st_ctime_ns < compiled.lstat().st_mtime_ns):
            remove(compiled)
    return worktree.git("clean", "-ffdx", "--exclude=**/__pycache__/*.pyc")


def carried_names(checkout: Checkout, names: Sequence[str]) -> list[str]:
    """From the repository's root. Each must be a path of the project that is ignored, or has files under a filter."""
    paths = {name: Path(checkout.subfolder, name) for name in names}
    for name, path in paths.items():
        if path.is_absolute() or {"..", ".git"} & set(path.parts) or not Path(name).parts:
            raise GauntletError(f"Cannot carry {name}: it is not a path inside the project.", "Name one that is.")
        if not (checkout.root / path).exists():
            raise GauntletError(f"Cannot carry {name}: {checkout.project} has no such path.", "Check the name.")
        if tracked := _tracked(checkout, path.as_posix()):
            filters = {found.get("filter", LFS) for found in attributes_of(checkout.git, tracked).values()}
            if filters <= {LFS}:
                raise GauntletError(f"Cannot carry {name}: git tracks files there.", "Name only the ignored paths.")
    return [path.as_posix() for path in paths.values()]


def _tracked(checkout: Checkout, name: str) -> list[str]:
    return checkout.git.fields("ls-files", "-z", "--", f":(literal){name}") if checkout.git_dir else []


def _submodules(git: Git) -> dict[str, str]:
    if not (git.cwd / ".gitmodules").exists():
        return {}
    listed = (line.split("\t", 1) for line in git.fields("ls-files", "-z", "--stage"))
    return {path: about.split()[1] for about, path in listed if about.startswith(SUBMODULE_MODE)}


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for one command's worktrees. Those that dead commands left are cleared first."""
    temporary = Path(tempfile.gettempdir()).resolve()
    for stale in temporary.glob(f"{WORK_PREFIX}*/"):
        with contextlib.suppress(Timeout, OSError), _owning(stale):
            pass
    folder = temporary / f"{WORK_PREFIX}{uuid.uuid4().hex[:12]}"
    with _owning(folder):
        folder.mkdir(mode=0o700)
        yield folder


@contextlib.contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """The lock is taken before the folder is made, so a folder whose lock is free has no owner."""
    lock = folder.with_name(f".{folder.name}.lock")
    with FileLock(lock, timeout=0, mode=0o600):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                remove(folder)
    with contextlib.suppress(OSError):
        lock.unlink()
