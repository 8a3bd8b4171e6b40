"""Decides whether a project's command failed because the machine ran short, and not because of the code.

The command's words only say where to look. Each check then needs a figure or a failed write from the machine, because
an honest test can print "No space left on device" on a disk that is nearly empty.
"""

import errno
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.processes import cgroups
from gauntlet.core.processes.caps import Resources, default_memory_mb
from gauntlet.core.processes.machine_faults import (
    LOW_ROOM,
    MIN_ROOM,
    THEN_RESUME,
    MachineFault,
    disk_fault,
    require_room,
    shortage,
)
from gauntlet.core.processes.process import Completed
from gauntlet.core.processes.supervisor.measure import IN_MEMORY, MB, tasks_on_machine

if sys.platform != "win32":
    import resource

SMALL_MACHINE_MB = 4000
"""Real suites can need more than a default cap that is below this."""
_FEW_OPEN_FILES = 1024
_FEW_TASKS = 256
_ADDRESSES_PER_BYTE_USED = 4
"""A ulimit on memory counts reserved addresses, which can be several times what is really in use."""

# What programs print when they run out of each thing, in lower case.
_NO_SPACE = ("no space left", "enospc", "not enough space", "disk is full", "disk full", "storagefull")
_NO_QUOTA = ("quota exceeded", "edquot")
_TOO_LARGE = ("file too large", "file size limit exceeded", "efbig")
_NO_MEMORY = ("cannot allocate", "enomem", "out of memory", "memoryerror", "bad_alloc", "memory allocation of")
_NO_ADDRESSES = ("failed to reserve", "could not reserve", "could not allocate")
_NO_FILES = ("too many open files", "emfile", "enfile")
_NO_TASKS = ("temporarily unavailable", "eagain", "cannot fork", "can't fork", "new thread", "native thread")


@dataclass(frozen=True)
class KernelCounters:
    """The kernel's own counts of what it killed and refused."""

    oom_kills: int
    forks_refused: int

    @classmethod
    def now(cls) -> "KernelCounters":
        return cls(cgroups.oom_kills(), cgroups.forks_refused())


def raise_if_machine_fault(
    done: Completed, writable: Sequence[Path], before: KernelCounters, caps: Resources | None
) -> None:
    """Raise MachineFault if the way that the command ended may be the machine's doing."""
    if done.exit_code == 0:
        # Even a command that passed may have ignored a failed write, as of a test's report.
        require_room(_folders_that_ran_low(done))
        return
    require_room(writable)
    if done.over_cap:
        _check_cap(done, caps)
        return
    output = done.output.lower()
    _check_disks(done, output, writable)
    _check_kernel_counters(before)
    _check_memory(done, output)
    if sys.platform != "win32":
        _check_open_files(output)
        _check_file_size_ulimit(output)
        _check_process_ulimit(done, output)
        _check_memory_ulimit(done, output)


def _folders_that_ran_low(done: Completed) -> list[Path]:
    return [Path(folder) for folder, room in done.least_room.items() if folder != IN_MEMORY and room < LOW_ROOM]


def _check_cap(done: Completed, caps: Resources | None) -> None:
    """Blame the machine for a passed cap only if it is the default cap on memory, and a small machine made it low."""
    default = default_memory_mb()
    is_default = caps is not None and caps.memory_mb == default
    if is_default and default < SMALL_MACHINE_MB and "sandbox.memory_mb" in done.over_cap:
        raise MachineFault(
            f"A command used {done.over_cap}, which is most of what this machine has.",
            f"Give the machine more memory, or raise that setting to let it swap. {THEN_RESUME}",
        )


def _check_disks(done: Completed, output: str, writable: Sequence[Path]) -> None:
    """Look for a disk that was full for a while, and has room again because the command deleted its files."""
    says_no_space = _mentions(output, _NO_SPACE)
    needed = LOW_ROOM if says_no_space else MIN_ROOM
    for folder, room in done.least_room.items():
        if room >= needed:
            continue
        if folder == IN_MEMORY:
            raise MachineFault(
                "A command filled its temporary or home folder, which the sandbox keeps in memory.",
                f"Give the machine more memory, or have the command write less there. {THEN_RESUME}",
            )
        raise disk_fault(Path(folder), f"its disk was down to {room // MB} MB while a command ran")
    # Free space does not show a quota, and some commands are not measured. Then only a trial write can tell.
    if _mentions(output, _NO_QUOTA) or (says_no_space and not done.least_room):
        require_room(writable, LOW_ROOM)


def _check_kernel_counters(before: KernelCounters) -> None:
    after = KernelCounters.now()
    if after.oom_kills > before.oom_kills:
        raise shortage("This machine ran out of memory, and killed a process.", errno.ENOMEM)
    if after.forks_refused > before.forks_refused:
        raise shortage("This machine refused to start more processes.", errno.EAGAIN)


def _check_memory(done: Completed, output: str) -> None:
    if not _mentions(output, _NO_MEMORY):
        return
    import psutil

    free_now = psutil.virtual_memory().available + psutil.swap_memory().free
    free_at_peak = free_now - done.usage.memory_mb * MB
    if free_at_peak < LOW_ROOM:
        raise shortage("This machine ran out of memory.", errno.ENOMEM)


if sys.platform != "win32":

    def _check_open_files(output: str) -> None:
        if not _mentions(output, _NO_FILES):
            return
        # The supervisor lifts the soft limit. A command that needs more than the usual number has a leak.
        limit = _ulimit(resource.RLIMIT_NOFILE, hard=True)
        if limit < _FEW_OPEN_FILES:
            raise shortage(f"A command ran out of open files, of which it may have {limit}.", errno.EMFILE)
        if _system_is_out_of_files():
            raise shortage("This machine ran out of open files.", errno.ENFILE)

    def _check_file_size_ulimit(output: str) -> None:
        limit = _ulimit(resource.RLIMIT_FSIZE)
        if _mentions(output, _TOO_LARGE) and limit < sys.maxsize:
            raise shortage(f"A command could not write a file of over {limit:,} bytes.", errno.EFBIG)

    def _check_process_ulimit(done: Completed, output: str) -> None:
        limit = _ulimit(resource.RLIMIT_NPROC)
        if _mentions(output, _NO_TASKS) and limit < _most_other_tasks() + done.usage.processes:
            raise shortage(f"A command could not start a process, as you may have only {limit:,}.", errno.EAGAIN)

    def _check_memory_ulimit(done: Completed, output: str) -> None:
        limit = min(_ulimit(resource.RLIMIT_AS), _ulimit(resource.RLIMIT_DATA))
        most_reserved = _ADDRESSES_PER_BYTE_USED * done.usage.memory_mb * MB + LOW_ROOM
        came_near = _mentions(output, _NO_MEMORY) and limit < most_reserved
        could_not_reserve = _mentions(output, _NO_ADDRESSES) and limit < sys.maxsize
        if came_near or could_not_reserve:
            raise MachineFault(
                f"A command ran out of memory under a ulimit of {limit // MB:,} MB.",
                f"Raise `ulimit -v` and `ulimit -d`. {THEN_RESUME}",
            )

    def _ulimit(kind: int, *, hard: bool = False) -> int:
        """Return one of this process's limits, or sys.maxsize if there is none."""
        soft_limit, hard_limit = resource.getrlimit(kind)
        limit = hard_limit if hard else soft_limit
        if limit == resource.RLIM_INFINITY:
            return sys.maxsize
        return limit


def _mentions(output: str, phrases: Sequence[str]) -> bool:
    return any(phrase in output for phrase in phrases)


def _most_other_tasks() -> int:
    """Return an upper bound on the user's processes and threads that were running beside the command's."""
    import psutil

    running = tasks_on_machine() or len(psutil.pids())
    return running + _FEW_TASKS


def _system_is_out_of_files() -> bool:
    try:
        used, _, most = map(int, Path("/proc/sys/fs/file-nr").read_text("ascii").split())
    except OSError:
        return False
    return most - used < _FEW_OPEN_FILES
