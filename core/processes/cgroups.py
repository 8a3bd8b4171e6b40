"""Reads the limits and counters of the Linux control groups that Gauntlet runs in. Elsewhere there are none."""

import functools
import re
from pathlib import Path, PurePosixPath

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def memory_limits() -> list[int]:
    """Return the memory limit, in bytes, of each group that has one."""
    limits = []
    for file in _files("memory", "memory.max", "memory.limit_in_bytes"):
        limit = _read(file).strip()
        if limit.isdigit():  # It is `max` where there is none.
            limits.append(int(limit))
    return limits


def oom_kills() -> int:
    """Return how many processes were killed for lack of memory: in Gauntlet's group, or else on the whole machine."""
    for file in (*_files("memory", "memory.events", "memory.oom_control"), Path("/proc/vmstat")):
        count = _counter(file, "oom_kill")
        if count is not None:
            return count
    return 0


def forks_refused() -> int:
    """Return how often a group's limit on processes has been hit."""
    return sum(_counter(file, "max") or 0 for file in _files("pids", "pids.events"))


@functools.cache
def _files(controller: str, *names: str) -> list[Path]:
    """Return the files of these names in Gauntlet's group and those above it, nearest first."""
    found: list[Path] = []
    for line in _read(MEMBERSHIP).splitlines():
        # Version 1 of cgroups has lines like `4:memory:/docker/1f`. Version 2 has one for all controllers: `0::/a/b`.
        _, controllers, group_name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        group = PurePosixPath(group_name.lstrip("/"))
        # A container may see its own group at the top, under a name that only the host knows.
        for level in (group, *group.parents):
            found += [MOUNT / controllers / level / name for name in names]
    return [file for file in found if _read(file)]


def _counter(file: Path, name: str) -> int | None:
    """Return the number on a line such as `oom_kill 3`."""
    found = re.search(rf"(?m)^{name} (\d+)$", _read(file))
    return int(found[1]) if found else None


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8", errors="replace")
    except OSError:
        return ""
