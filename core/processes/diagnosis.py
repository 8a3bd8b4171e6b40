"""Whether the machine ran short while a command ran.

A failure's words say where to look. Each rule then needs a figure or a failed write from the machine, because an honest
test can print "No space left on device" on a disk that is nearly empty.
"""

import errno
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.processes import cgroups
from gauntlet.core.processes.caps import Resources, default_memory_mb
from gauntlet.core.processes.machine_faults import AGAIN, FULL, LOW, MachineFault, disk_fault, require_room, shortage
from gauntlet.core.processes.process import Completed
from gauntlet.core.processes.supervisor.measure import MB, tasks_on_machine

if sys.platform != "win32":
    import resource

SMALL_MACHINE_MB = 4000
"""Real suites can need more than a default cap that is below this."""
_FEW_OPEN_FILES = 1024
_FEW_TASKS = 256

_NO_SPACE = ("no space left", "enospc", "not enough space", "disk is full", "disk full", "storagefull")
_NO_QUOTA = ("quota exceeded", "edquot")
_TOO_LARGE = ("file too large", "file size limit exceeded", "efbig")
_NO_MEMORY = ("cannot allocate", "enomem", "out of memory", "memoryerror", "bad_alloc", "memory allocation of")
_NO_ADDRESSES = ("failed to reserve", "could not reserve", "could not allocate")
_NO_FILES = ("too many open files", "emfile", "enfile")
_NO_TASKS = ("temporarily unavailable", "eagain", "cannot fork", "can't fork", "new thread", "native thread")


@dataclass(frozen=True)
class Counters:
    """The kernel's own counts of what it killed and refused."""

    oom_kills: int
    forks_refused: int

    @classmethod
    def now(cls) -> "Counters":
        return cls(cgroups.oom_kills(), cgroups.forks_refused())


def check(done: Completed, writable: Sequence[Path], before: Counters, caps: Resources | None) -> None:
    """Raise MachineFault if the way that the command ended may be the machine's doing."""
    if done.exit_code == 0:
        # It may have passed over a failed write, as of a test's report.
        require_room(Path(folder) for folder, room in done.least_room.items() if folder and room < LOW)
        return
    require_room(writable)
    if done.over_cap:
        _check_cap(done, caps)
        return
    said = done.output.lower()
    _check_disks(done, said, writable)
    after = Counters.now()
    if after.oom_kills > before.oom_kills:
        raise shortage("This machine ran out of memory, and killed a process.", errno.ENOMEM)
    if after.forks_refused > before.forks_refused:
        raise shortage("This machine refused to start more processes.", errno.EAGAIN)
    if _says(said, _NO_MEMORY) and _memory_left() - done.usage.memory_mb * MB < LOW:
        raise shortage("This machine ran out of memory.", errno.ENOMEM)
    if sys.platform != "win32":
        _check_ulimits(done, said)


def _check_cap(done: Completed, caps: Resources | None) -> None:
    """A cap is the command's to keep, unless only a small machine made it so low."""
    default = default_memory_mb()
    is_default = caps is not None and caps.memory_mb == default
    if is_default and default < SMALL_MACHINE_MB and "sandbox.memory_mb" in done.over_cap:
        raise MachineFault(
            f"A command used {done.over_cap}, which is most of what this machine has.",
            f"Give the machine more memory, or raise that setting to let it swap. {AGAIN}",
        )


def _check_disks(done: Completed, said: str, writable: Sequence[Path]) -> None:
    """For a disk that has room again, since the command deleted what it had written."""
    needed = LOW if _says(said, _NO_SPACE) else FULL
    for folder, room in done.least_room.items():
        if room >= needed:
            continue
        if folder:
            raise disk_fault(Path(folder), f"its disk was down to {room // MB} MB while a command ran")
        raise MachineFault(
            "A command filled its temporary or home folder, which the sandbox keeps in memory.",
            f"Give the machine more memory, or have the command write less there. {AGAIN}",
        )
    if _says(said, _NO_QUOTA) or (_says(said, _NO_SPACE) and not done.least_room):
        require_room(writable, LOW)


if sys.platform != "win32":

    def _check_ulimits(done: Completed, said: str) -> None:
        if _says(said, _NO_FILES):
            # The supervisor lifts the soft limit. A command that needs more than the usual number has a leak.
            if (limit := _ulimit(resource.RLIMIT_NOFILE, hard=True)) < _FEW_OPEN_FILES:
                raise shortage(f"A command ran out of open files, of which it may have {limit}.", errno.EMFILE)
            if _system_is_out_of_files():
                raise shortage("This machine ran out of open files.", errno.ENFILE)
        if _says(said, _TOO_LARGE) and (limit := _ulimit(resource.RLIMIT_FSIZE)) < sys.maxsize:
            raise shortage(f"A command could not write a file of over {limit:,} bytes.", errno.EFBIG)
        if _says(said, _NO_TASKS) and (limit := _ulimit(resource.RLIMIT_NPROC)) < _tasks() + done.usage.processes:
            raise shortage(f"A command could not start a process, as you may have only {limit:,}.", errno.EAGAIN)
        limit = min(_ulimit(resource.RLIMIT_AS), _ulimit(resource.RLIMIT_DATA))
        came_near = _says(said, _NO_MEMORY) and limit < 4 * done.usage.memory_mb * MB + LOW
        if came_near or (_says(said, _NO_ADDRESSES) and limit < sys.maxsize):
            raise MachineFault(
                f"A command ran out of memory under a ulimit of {limit // MB:,} MB.",
                f"Raise `ulimit -v` and `ulimit -d`. {AGAIN}",
            )

    def _ulimit(kind: int, *, hard: bool = False) -> int:
        soft_limit, hard_limit = resource.getrlimit(kind)
        limit = hard_limit if hard else soft_limit
        return sys.maxsize if limit == resource.RLIM_INFINITY else limit


def _says(said: str, phrases: Sequence[str]) -> bool:
    return any(phrase in said for phrase in phrases)


def _memory_left() -> int:
    import psutil

    return psutil.virtual_memory().available + psutil.swap_memory().free


def _tasks() -> int:
    """At most this many of the user's processes were running beside the command's."""
    import psutil

    return (tasks_on_machine() or len(psutil.pids())) + _FEW_TASKS


def _system_is_out_of_files() -> bool:
    try:
        used, _, most = map(int, Path("/proc/sys/fs/file-nr").read_text("ascii").split())
    except OSError:
        return False
    return most - used < _FEW_OPEN_FILES
