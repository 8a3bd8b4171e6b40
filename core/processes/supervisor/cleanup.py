"""Ends the processes that a command left behind."""

# ruff: noqa: PTH123, PTH208

import os
import select

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

MARK = "GAUNTLET_SUPERVISOR"


def end_orphans() -> None:
    """Each orphan that is ended hands its own children to us, so go on until none is left that we may end."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if not sum(map(kill, _children())):  # What sudo started is not ours to end.
                return
            select.select([], [], [], 0.002)
    except ChildProcessError:
        return


def end_marked() -> None:
    """macOS gives orphans to launchd, so a daemon is known only by the environment that it inherited."""
    with os.popen(f"unset {MARK}; /bin/ps -xEww -o pid=,command= | LC_ALL=C /usr/bin/tr -cd '\\n -~'") as table:
        for row in map(str.split, table):
            if f"{MARK}={os.getpid()}" in row and row[0].isdigit() and int(row[0]) != os.getpid():
                kill(int(row[0]))


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, IndexError):
            continue
    return children


def kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return False
    return True
