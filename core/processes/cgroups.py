"""What Linux tells any user about the control groups that Gauntlet runs in. Elsewhere there is nothing to read."""

import contextlib
import functools
import re
from pathlib import Path, PurePosixPath

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def memory_limits() -> list[int]:
    """In bytes, of each group that has one."""
    texts = map(_text, _files("memory", "memory.max", "memory.limit_in_bytes"))
    return [int(text) for text in texts if text.strip().isdigit()]


def oom_kills() -> int:
    """How many processes have been killed for lack of memory: in Gauntlet's group, or else on the whole machine."""
    for file in (*_files("memory", "memory.events", "memory.oom_control"), Path("/proc/vmstat")):
        if (count := _counter(file, "oom_kill")) is not None:
            return count
    return 0


def forks_refused() -> int:
    """How often a group's limit on processes has been hit."""
    return sum(_counter(file, "max") or 0 for file in _files("pids", "pids.events"))


@functools.cache
def _files(controller: str, *names: str) -> list[Path]:
    """The files of these names in Gauntlet's group and those above it, nearest first. Both versions are looked at."""
    found: list[Path] = []
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        group = PurePosixPath(name.lstrip("/"))
        # A container may see its own group at the top, under a name that only the host knows.
        for level in (group, *group.parents):
            found += [MOUNT / controllers / level / name for name in names]
    return [file for file in found if _text(file)]


def _counter(file: Path, name: str) -> int | None:
    found = re.search(rf"(?m)^{name} (\d+)$", _text(file))
    return int(found[1]) if found else None


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text("utf-8", errors="replace")
    return ""
