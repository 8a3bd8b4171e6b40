"""Notices a change to the user's files. Subagents start in the user's folder, so a stray one could make it."""

import os
from collections.abc import Sequence
from pathlib import Path

from gauntlet.core.repo.checkout import Checkout

Snapshot = dict[Path, object]
"""A value for each file, which differs once the file has changed."""


class Guard:
    """Compares some folders with how they were when it was made."""

    def __init__(self, folders: Sequence[Path], ignored: Sequence[Path] = ()) -> None:
        """`ignored` are the folders that the run itself writes to."""
        self._checkouts = [Checkout.find(folder) for folder in folders]
        self._ignored = [path.resolve() for path in ignored]
        self._at_start = self._snapshot()

    def changed(self) -> list[Path]:
        """List the files that have been added, changed or removed. A new commit shows as a change to HEAD."""
        now = self._snapshot()
        paths = now.keys() | self._at_start.keys()
        return sorted(path for path in paths if now.get(path) != self._at_start.get(path))

    def _snapshot(self) -> Snapshot:
        snapshot: Snapshot = {}
        for checkout in self._checkouts:
            if checkout.git_dir:
                snapshot[checkout.git_dir / "HEAD"] = checkout.commit_of("HEAD")
                names = _uncommitted_files(checkout)
            else:
                names = _top_level_files(checkout.root)
            for name in names:
                if not self._is_ignored(checkout.root, name):
                    snapshot[checkout.root / name] = _fingerprint(checkout.root / name)
        return snapshot

    def _is_ignored(self, root: Path, name: str) -> bool:
        if ".claude" in name.split("/"):  # Claude Code itself writes there.
            return True
        return any((root / name).is_relative_to(folder) for folder in self._ignored)


def _uncommitted_files(checkout: Checkout) -> list[str]:
    status = checkout.git.fields("status", "--porcelain", "--no-renames", "--untracked-files=all", "-z")
    return [entry[len("XY ") :] for entry in status]


def _top_level_files(folder: Path) -> list[str]:
    # Outside a repository this may be a home folder: too large to walk, and other programs write its dotfiles.
    return [path.name for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]


def _fingerprint(path: Path) -> object:
    if not os.path.lexists(path) or path.is_dir():
        return "no file"
    status = path.lstat()
    return status.st_size, status.st_mtime_ns, status.st_mode
