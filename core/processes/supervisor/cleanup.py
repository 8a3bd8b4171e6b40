"""Finds and ends the processes that a command left behind, even daemons that left its process group."""

# ruff: noqa: PTH123, PTH208

import ctypes
import os
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # Quicker to load.

PR_SET_CHILD_SUBREAPER = 36
MARK = "GAUNTLET_SUPERVISOR"
"""A variable that holds the supervisor's process id, and that all its descendants inherit."""
_SECONDS_BETWEEN_SWEEPS = 0.002


def track_descendants() -> None:
    """Make sure that daemons can be found later. Call this before starting the command."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Orphans become our children, not init's.
    else:
        os.environ[MARK] = str(os.getpid())


def end_descendants(process_group: int) -> None:
    """Kill the command's process group, and then whatever has left it."""
    kill(-process_group)
    if sys.platform == "linux":
        _end_orphans()
    else:
        _end_marked()


def kill(pid: int) -> bool:
    """Kill a process, and return False if it has gone or is not ours to kill."""
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return False
    return True


def _end_orphans() -> None:
    """Kill our children until none is left that we may kill. Each one that dies hands its own children to us."""
    while True:
        try:
            reaped, _ = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if reaped:
            continue
        killed = [pid for pid in _children() if kill(pid)]
        if not killed:  # What sudo started is not ours to end.
            return
        select.select([], [], [], _SECONDS_BETWEEN_SWEEPS)


def _end_marked() -> None:
    """Kill every process that has our mark in its environment. macOS gives orphans to launchd, and not to us."""
    mark = f"{MARK}={os.getpid()}"
    # `ps -E` adds each environment, and `tr` drops the bytes that might not decode.
    with os.popen(f"unset {MARK}; /bin/ps -xEww -o pid=,command= | LC_ALL=C /usr/bin/tr -cd '\\n -~'") as table:
        for row in table:
            words = row.split()
            if mark in words and words[0].isdigit() and int(words[0]) != os.getpid():
                kill(int(words[0]))


def _children() -> list[int]:
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if _parent_of(pid) == os.getpid()]


def _parent_of(pid: int) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            # The line begins `PID (NAME) STATE PARENT`, and NAME may hold spaces and brackets.
            after_name = stat.read().rpartition(b")")[2]
        return int(after_name.split()[1])
    except (OSError, IndexError):
        return None
