"""Amounts of memory, processes and disk: what a command may use, and what it did use."""

import functools
import os
import sys
from dataclasses import astuple, dataclass

from gauntlet.core.processes import cgroups
from gauntlet.core.processes.supervisor.measure import MB


@dataclass(frozen=True)
class Resources:
    """The fields have the names of the settings under `sandbox`."""

    memory_mb: int = 0
    processes: int = 0
    """Threads count too."""
    disk_mb: int = 0

    def most(self, other: "Resources") -> "Resources":
        return Resources(*map(max, astuple(self), astuple(other)))

    def least(self, other: "Resources") -> "Resources":
        return Resources(*map(min, astuple(self), astuple(other)))

    def describe_excess(self, cap: str) -> str:
        """The words for passing one of these caps, with the name of its setting."""
        unit = {"memory_mb": "MB of memory", "processes": "processes and threads", "disk_mb": "MB of disk"}[cap]
        return f"more than {getattr(self, cap):,} {unit} (sandbox.{cap})"


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def default_memory_mb() -> int:
    """Three quarters of the machine's memory, or of the container's. A command that needs more would make it swap."""
    if sys.platform == "win32":
        import psutil

        total = psutil.virtual_memory().total
    else:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([total, *cgroups.memory_limits()]) * 3 // 4 // MB
