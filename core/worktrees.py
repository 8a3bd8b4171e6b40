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

from .checkout import Checkout
from .files import inside, remove
from .git import Git, GitError
from .sandbox_view import WORK_PREFIX
from .status import GauntletError
from .store import SUBMODULE_MODE, Store

MAX_FILE_BYTES = 20_000_000
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\x00", b"\xca\xfe\xba\xbe")  # Linux, macOS, Windows, Java


@dataclass
class Worktree:
    path: Path
    git: Git
    store: Store
    commit: str = ""
    for_tests: bool = False
    readable: tuple[Path, ...] = ()
    """Paths outside it that a sandbox must let its commands read."""
    left_out: dict[str, str] = field(default_factory=dict)
    """New files that the last snapshot did not take, with the reason."""

    def snapshot(self) -> str:
        """The tree of the files as they now stand, whatever was done to `.git` meanwhile."""
        for submodule in _submodules(self.git):
            with contextlib.suppress(ValueError):
                remove(inside(self.path, submodule) / ".git")
        new = self.store.untracked(self.git)
        while nested := [name for name in new if name.endswith("/")]:
            for folder in nested:
                remove(self.path / folder / ".git")
            new = self.store.untracked(self.git)
        self.left_out = {name: why for name in new if (why := _unfit_to_commit(self.path / name))}
        if self.left_out and (deleted := self.git.fields("ls-files", "-z", "--stage", "--deleted")):
            # Leaving out a file that was only moved would delete it from the project.
            moved = {entry.split()[1] for entry in deleted}
            self.left_out = {
                name: why for name, why in self.left_out.items() if self.git("hash-object", "--", name) not in moved
            }
        return self.store.stage(self.git, [name for name in new if name not in self.left_out])


def _unfit_to_commit(file: Path) -> str:
    if file.is_symlink():
        return ""
    if file.stat().st_size > MAX_FILE_BYTES:
        return f"is over {MAX_FILE_BYTES // 10**6} MB"
    # `go build` and `make` leave these beside the source, where tests could go on running a stale one.
    with file.open("rb") as content:
        return "is compiled code" if content.read(4) in _COMPILED else ""


class Worktrees:
    """A pool: checking out over an old worktree touches only the files that differ."""

    def __init__(self, store: Store, folder: Path, carry: Sequence[str] = (), read_only_links: bool = False) -> None:
        """`carry` names ignored paths of the project. With `read_only_links`, a sandbox guards linked folders."""
        self.store, self.folder = store, folder
        self._carried = carried_names(store.checkout, carry)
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
        if worktree.for_tests and for_tests:
            _clean_but_for_bytecode(worktree)
        elif worktree.commit:
            worktree.git("clean", "-ffdxq")
        worktree.commit, worktree.for_tests, worktree.readable = commit, for_tests, self.store.object_folders
        self._add_git_metadata(worktree)
        self._add_submodules(worktree.git, self.store.checkout.root)
        if for_tests:
            self._add_lfs_content(worktree)
            self._add_carried(worktree)
        return worktree

    def _new(self) -> Worktree:
        slot = self.folder / str(next(self._numbers))
        path = slot / (re.sub(r"[^\w-]", "_", self.store.checkout.root.name, flags=re.ASCII) or "project")
        path.mkdir(parents=True)
        git = self.store.git.using(path, GIT_WORK_TREE=path, GIT_INDEX_FILE=slot / ".index")
        return Worktree(path, git, self.store)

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
        for name, text in {
            "HEAD": worktree.commit,
            "config": config,
            "packed-refs": self._tags,
            "objects/info/alternates": f"{self.store.path.as_posix()}/objects",
        }.items():
            (folder / name).write_bytes(f"{text}\n".encode(errors="surrogateescape") if text else b"")
        shutil.copy2(worktree.git.env["GIT_INDEX_FILE"], folder / "index")
        shutil.copyfile(self.store.excludes, folder / "info/exclude")
        if (self.store.path / "shallow").exists():
            shutil.copyfile(self.store.path / "shallow", folder / "shallow")

    def _add_submodules(self, git: Git, source: Path) -> None:
        for name, commit in _submodules(git).items():
            target = git.cwd / name
            remove(target)
            target.mkdir(parents=True)
            if not (source / name / ".git").exists():
                continue  # Empty in the user's checkout too.
            git_dir = Git.of_user(source / name)("rev-parse", "--absolute-git-dir")
            index = self.folder / f"{uuid.uuid4().hex}.index"
            inner = self.store.git.using(
                target, GIT_WORK_TREE=target, GIT_INDEX_FILE=index, GIT_OBJECT_DIRECTORY=Path(git_dir, "objects")
            )
            if inner.maybe("read-tree", "--reset", "-u", commit) is None:
                raise GauntletError(
                    f"The submodule {name} lacks the commit {commit[:10]}.", "Run `git submodule update --recursive`."
                )
            self._add_submodules(inner, source / name)
            index.unlink()

    def _add_lfs_content(self, worktree: Worktree) -> None:
        git_dir = self.store.checkout.git_dir
        if not (git_dir and (git_dir / "lfs/objects").is_dir()):
            return
        for name in worktree.git.fields("ls-files", "-z", ":(attr:filter=lfs)"):
            file = worktree.path / name
            if not file.is_symlink() and (oid := re.search(rb"(?m)^oid sha256:([0-9a-f]{64})$", file.read_bytes())):
                digest = oid[1].decode()
                if (content := git_dir / "lfs/objects" / digest[:2] / digest[2:4] / digest).exists():
                    shutil.copyfile(content, file)

    def _add_carried(self, worktree: Worktree) -> None:
        for name, source in zip(self._carried, self.carried, strict=True):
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


def _clean_but_for_bytecode(worktree: Worktree) -> None:
    """Compiling is most of a quick Python suite's time, so what was compiled from an untouched file may stay."""
    for name in worktree.git.fields("ls-files", "-z", "--others", "--", "*__pycache__/*"):
        compiled = worktree.path / name
        source = compiled.parent.with_name(compiled.name.partition(".")[0] + ".py")
        is_bytecode = compiled.suffix == ".pyc" and compiled.parent.name == "__pycache__" and source.is_file()
        # Python's own check goes by whole seconds and size, which a probe's edit can leave as they were.
        if not (is_bytecode and source.stat().st_ctime_ns < compiled.lstat().st_mtime_ns):
            remove(compiled)
    worktree.git("clean", "-ffdxq", "--exclude=**/__pycache__/*.pyc")


def carried_names(checkout: Checkout, names: Sequence[str]) -> list[str]:
    """From the repository's root. Each must be an ignored path that the project has."""
    paths = {name: Path(checkout.subfolder, name) for name in names}
    for name, path in paths.items():
        if path.is_absolute() or {"..", ".git"} & set(path.parts) or not Path(name).parts:
            raise GauntletError(f"Cannot carry {name}: it is not a path inside the project.", "Name one that is.")
        if not (checkout.root / path).exists():
            raise GauntletError(f"Cannot carry {name}: {checkout.project} has no such path.", "Check the name.")
        if checkout.git_dir and checkout.git("ls-files", "--", f":(literal){path.as_posix()}"):
            raise GauntletError(f"Cannot carry {name}: git tracks files there.", "Name only the ignored paths.")
    return [path.as_posix() for path in paths.values()]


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
