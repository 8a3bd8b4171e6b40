"""Which files a confined command sees: only those named, and for each path the most specific rule wins."""

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

# Not all of /System on macOS: /System/Volumes/Data is a second way into /Users.
_MACOS = "/System/Library /System/Cryptexes /System/Volumes/Preboot /Library /Applications /var/db /var/select"
_LINUX = (
    "/lib /lib32 /lib64 /libx32 /sys /snap /gnu/store /etc/resolv.conf /run/current-system/sw /var/cache/fontconfig"
)
SYSTEM = tuple(
    map(Path, f"/usr /bin /sbin /etc /opt /nix/store {_MACOS if sys.platform == 'darwin' else _LINUX}".split())
)
HOME_NAME = "gauntlet-home"
WORK_PREFIX = "gauntlet-work-"
_SHARED_IN_HOME = ("", ".local/share", ".local/state", ".config", ".cache")
_MAX_LINKS = 40


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Mounts:
    rules: dict[Path, Access]
    """By real path, parents first."""
    links: dict[Path, str]
    """The symbolic links that lead to those paths and are not in view already."""

    @classmethod
    def of(
        cls, *, hidden: Iterable[Path], readable: Iterable[Path], writable: Sequence[Path], cwd: Path, cache: Path
    ) -> "Mounts":
        """Links in worktrees, `writable` and `cache` are made by a project or its dependencies, and open nothing."""
        areas = (*writable, cwd, cache, *(folder for folder in cwd.parents if folder.name.startswith(WORK_PREFIX)))
        untrusted = [os.path.realpath(folder) + os.sep for folder in areas if not is_shared(folder)]
        wanted = {Path(os.path.realpath(path)): Access.HIDDEN for path in hidden if os.path.lexists(path)}
        links: dict[str, str] = {}
        readable = (*SYSTEM, *readable, *([] if is_shared(cwd) else [cwd]))
        for access, named in ((Access.READ, readable), (Access.WRITE, writable)):
            for path in dict.fromkeys(named):
                real, passed = follow(path)
                crossed = [area for area in untrusted for link in passed if link.startswith(area)]
                if real and all(str(real).startswith(area) for area in crossed):
                    wanted[real] = access
                    links |= passed
        view = cls({}, {})
        for path, access in sorted(wanted.items()):
            if (inherited := view.access(path)) != access and (inherited, access) != (Access.WRITE, Access.READ):
                view.rules[path] = access
        view.links.update({Path(at): to for at, to in links.items() if view.access(Path(at)) is Access.HIDDEN})
        return view

    def access(self, path: Path) -> Access:
        parts = path.parts
        above = (access for at, access in reversed(self.rules.items()) if parts[: len(at.parts)] == at.parts)
        return next(above, Access.HIDDEN)


def follow(path: Path) -> tuple[Path | None, dict[str, str]]:
    """Where `path` really is, if anywhere, and the links on the way there with their targets."""
    real, links = Path(os.sep), dict[str, str]()
    ahead, followed = list(reversed(path.absolute().parts)), 0
    while ahead and followed <= _MAX_LINKS:
        step = real.parent if (name := ahead.pop()) == ".." else real / name
        try:
            target = step.readlink()
        except OSError:
            real = step
        else:
            links[str(step)] = str(target)
            ahead += reversed(target.parts)
            followed += 1
    return (real if not ahead and os.path.lexists(real) else None), links


def homes() -> list[Path]:
    """$HOME, and the account's own home where that is another."""
    found = [Path.home()]
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):  # A container may run as a user that it has no entry for.
            found.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return found


def is_shared(folder: Path) -> bool:
    """Whether `folder` holds the files of many programs, and so must never be shown as a whole by accident."""
    shared = [tempfile.gettempdir(), "/tmp", "/var/tmp", "/run"]
    shared += [f"{home}/{name}" for home in homes() for name in _SHARED_IN_HOME]
    real = Path(os.path.realpath(folder))
    return any(real in _with_parents(path) for path in shared)


def can_read(path: Path | str) -> bool:
    """Unlike Path.exists, this never raises, whoever owns the folders on the way."""
    return "\0" not in str(path) and os.access(path, os.R_OK)


@functools.cache
def _with_parents(name: str) -> frozenset[Path]:
    path = Path(os.path.realpath(name))
    return frozenset((path, *path.parents))
