"""The amounts of memory, processes and disk that a command may use, and their defaults on this machine."""

import functools
import os
import sys
from dataclasses import astuple, dataclass

from gauntlet.core.processes import cgroups
from gauntlet.core.processes.supervisor.measure import MB

_UNITS = {
    "memory_mb": "MB of memory",
    "processes": "processes and threads",
    "disk_mb": "MB of disk",
}


@dataclass(frozen=True)
class Resources:
    """A command's caps, or what it used. The fields have the names of the settings under `sandbox`."""

    memory_mb: int = 0
    processes: int = 0
    """Threads count too."""
    disk_mb: int = 0

    def larger(self, other: "Resources") -> "Resources":
        """Return the larger amount of each resource."""
        return Resources(*map(max, astuple(self), astuple(other)))

    def smaller(self, other: "Resources") -> "Resources":
        """Return the smaller amount of each resource."""
        return Resources(*map(min, astuple(self), astuple(other)))

    def describe_excess(self, cap: str) -> str:
        """Return the words for passing the cap with this field name, which include the name of its setting."""
        return f"more than {getattr(self, cap):,} {_UNITS[cap]} (sandbox.{cap})"


def cores() -> int:
    """Return the number of processor cores that Gauntlet may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def default_memory_mb() -> int:
    """Return three quarters of the machine's or container's memory. A command that needs more would make it swap."""
    if sys.platform == "win32":
        import psutil

        physical = psutil.virtual_memory().total
    else:
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    usable = min([physical, *cgroups.memory_limits()])
    return usable * 3 // 4 // MB
