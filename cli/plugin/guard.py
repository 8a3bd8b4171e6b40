"""Notices a change to the user's files, which the host's subagents start among."""

import os
from collections.abc import Sequence
from pathlib import Path

from gauntlet.core.repo.checkout import Checkout


class Guard:
    def __init__(self, folders: Sequence[Path], spared: Sequence[Path] = ()) -> None:
        """`spared` are the folders that the run itself writes to. Claude Code writes to .claude."""
        self._checkouts = [Checkout.find(folder) for folder in folders]
        self._spared = [path.resolve() for path in spared]
        self._before = self._look()

    def changed(self) -> list[Path]:
        now = self._look()
        return sorted(path for path in now.keys() | self._before.keys() if now.get(path) != self._before.get(path))

    def _look(self) -> dict[Path, object]:
        seen: dict[Path, object] = {}
        for checkout in self._checkouts:
            if checkout.git_dir:
                seen[checkout.git_dir / "HEAD"] = checkout.commit_of("HEAD")
                status = checkout.git.fields("status", "--porcelain", "--no-renames", "--untracked-files=all", "-z")
                names = [entry[3:] for entry in status]
            else:
                # This may be a home folder: too large to walk, and other programs write its dotfiles.
                names = [each.name for each in checkout.root.iterdir() if each.is_file() and each.name[0] != "."]
            paths = (checkout.root / name for name in names if ".claude" not in name.split("/"))
            seen |= {path: _stamp(path) for path in paths if not any(map(path.is_relative_to, self._spared))}
        return seen


def _stamp(path: Path) -> object:
    if not os.path.lexists(path) or path.is_dir():
        return "no file"
    found = path.lstat()
    return found.st_size, found.st_mtime_ns, found.st_mode
