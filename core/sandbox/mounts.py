"""Works out which files a confined command sees: only those named, and for each path the most specific rule wins."""

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

_ON_ANY_SYSTEM = [
    "/usr",
    "/bin",
    "/sbin",
    "/etc",
    "/opt",
    "/nix/store",
]
_ON_LINUX = [
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/sys",
    "/snap",
    "/gnu/store",
    "/etc/resolv.conf",  # It is often a link into /run.
    "/run/current-system/sw",
    "/var/cache/fontconfig",
]
# Not all of /System: /System/Volumes/Data is a second way into /Users.
_ON_MACOS = [
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot",
    "/Library",
    "/Applications",
    "/var/db",
    "/var/select",
]
_ON_THIS_SYSTEM = _ON_MACOS if sys.platform == "darwin" else _ON_LINUX
SYSTEM = tuple(map(Path, _ON_ANY_SYSTEM + _ON_THIS_SYSTEM))
"""What every command may read."""

HOME_NAME = "gauntlet-home"
"""The name of a command's private home folder."""
WORK_PREFIX = "gauntlet-work-"
"""How the name of a folder that holds a run's worktrees begins."""
_SHARED_IN_HOME = ("", ".local/share", ".local/state", ".config", ".cache")
_MAX_LINKS = 40


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Mounts:
    """A command's view of the file system. A path that no rule covers is hidden."""

    rules: dict[Path, Access]
    """By real path, parents first."""
    links: dict[Path, str]
    """The symbolic links that lead to those paths and are not in view already, with their targets."""

    @classmethod
    def of(
        cls, *, hidden: Iterable[Path], readable: Iterable[Path], writable: Sequence[Path], cwd: Path, cache: Path
    ) -> "Mounts":
        """Return the view that shows the system, `cwd` and the named paths, wherever their links lead.

        A project or its dependencies make the links in worktrees, `writable` and `cache`, so those open nothing.
        """
        readable = [*SYSTEM, *readable]
        if not is_shared(cwd):
            readable.append(cwd)
        named = [*dict.fromkeys(readable, Access.READ).items(), *dict.fromkeys(writable, Access.WRITE).items()]
        untrusted = _untrusted_areas(writable, cwd, cache)

        wanted = {Path(os.path.realpath(path)): Access.HIDDEN for path in hidden if os.path.lexists(path)}
        links: dict[str, str] = {}
        for path, access in named:  # Writable ones come last, and so win.
            real, links_on_way = follow(path)
            if real and not _escapes(real, links_on_way, untrusted):
                wanted[real] = access
                links |= links_on_way
        return cls._without_redundancy(wanted, links)

    @classmethod
    def _without_redundancy(cls, wanted: Mapping[Path, Access], links: Mapping[str, str]) -> "Mounts":
        """Return a view with only the rules and links that add something to what their parents give."""
        mounts = cls({}, {})
        for path, access in sorted(wanted.items()):
            inherited = mounts.access(path)
            # To name something as readable does not take away the right to write its folder.
            stays_writable = inherited is Access.WRITE and access is Access.READ
            if access is not inherited and not stays_writable:
                mounts.rules[path] = access
        for link, target in links.items():
            if mounts.access(Path(link)) is Access.HIDDEN:
                mounts.links[Path(link)] = target
        return mounts

    def access(self, path: Path) -> Access:
        """Return what the most specific rule for this real path allows."""
        parts = path.parts
        for folder, access in reversed(self.rules.items()):
            if parts[: len(folder.parts)] == folder.parts:  # As `is_relative_to`, which is far slower.
                return access
        return Access.HIDDEN


def _untrusted_areas(writable: Sequence[Path], cwd: Path, cache: Path) -> list[str]:
    """Return the folders in which a project can make links, as real paths that end in a separator."""
    work_folders = [folder for folder in cwd.parents if folder.name.startswith(WORK_PREFIX)]
    areas = (*writable, cwd, cache, *work_folders)
    return [os.path.realpath(folder) + os.sep for folder in areas if not is_shared(folder)]


def _escapes(real: Path, links_on_way: Iterable[str], areas: Sequence[str]) -> bool:
    """Return whether a link inside one of the areas led to a path outside that area."""
    for link in links_on_way:
        for area in areas:
            if link.startswith(area) and not str(real).startswith(area):
                return True
    return False


def follow(path: Path) -> tuple[Path | None, dict[str, str]]:
    """Return where `path` really is, or None if nowhere, and the links on the way there with their targets."""
    real = Path(os.sep)
    links: dict[str, str] = {}
    remaining = list(reversed(path.absolute().parts))
    followed = 0
    while remaining and followed <= _MAX_LINKS:
        name = remaining.pop()
        step = real.parent if name == ".." else real / name
        try:
            target = step.readlink()
        except OSError:  # It is not a link.
            real = step
        else:
            links[str(step)] = str(target)
            remaining += reversed(target.parts)
            followed += 1
    if remaining or not os.path.lexists(real):
        return None, links
    return real, links


def homes() -> list[Path]:
    """Return $HOME and the account's own home folder, which may be another."""
    found = [Path.home()]
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):  # A container may run as a user that it has no entry for.
            found.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return found


def is_shared(folder: Path) -> bool:
    """Return whether `folder` holds the files of many programs, and so must never be shown as a whole by accident."""
    shared = [tempfile.gettempdir(), "/tmp", "/var/tmp", "/run"]
    for home in homes():
        shared += [f"{home}/{name}" for name in _SHARED_IN_HOME]
    real = Path(os.path.realpath(folder))
    return any(real in _with_parents(name) for name in shared)


def can_read(path: Path | str) -> bool:
    """Return whether a path can be read. Unlike Path.exists, this never raises, whoever owns the folders on the way."""
    return "\0" not in str(path) and os.access(path, os.R_OK)


@functools.cache
def _with_parents(name: str) -> frozenset[Path]:
    path = Path(os.path.realpath(name))
    return frozenset((path, *path.parents))
