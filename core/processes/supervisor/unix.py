"""The supervisor on Linux and macOS: runs one command, then ends all that it started.

    unix.py LIFELINE REPORT [MEMORY_MB PROCESSES DISK_MB FOLDER...] -- PROGRAM ARGUMENT...

LIFELINE is the read end of a pipe that only Gauntlet holds, so it closes when Gauntlet lets go or dies. REPORT is the
write end of another, for what the command used. With caps, the command is ended once it passes one. The folders are
those that it can write in.
"""

import ctypes
import marshal
import os
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal

    from gauntlet.core.processes.supervisor import cleanup
    from gauntlet.core.processes.supervisor.watchdog import Watchdog
else:
    import _signal as signal  # The same calls without the enum module, which would add half to the start-up time.

    sys.path.append(__file__.rpartition("/")[0])
    import cleanup
    from watchdog import Watchdog

PR_SET_PDEATHSIG = 1
# Exit codes, as a shell gives them.
CANNOT_RUN = 126
NOT_FOUND = 127
SIGNALLED = 128


def main(arguments: list[str]) -> int:
    separator = arguments.index("--")
    lifeline = int(arguments[0])
    report_pipe = int(arguments[1])
    caps = arguments[2:separator]
    argv = arguments[separator + 1 :]
    os.set_inheritable(lifeline, False)
    os.set_inheritable(report_pipe, False)

    watchdog = None
    if caps:
        memory_mb, processes, disk_mb, *folders = caps
        watchdog = Watchdog(int(memory_mb), int(processes), int(disk_mb), folders)
    try:
        exit_code = supervise(lifeline, argv, watchdog)
        report = watchdog.final_report() if watchdog else {}
    except OSError as error:
        print(f"Cannot run the command: {error.strerror}.", file=sys.stderr)
        exit_code = CANNOT_RUN
        report = {"errno": error.errno}
    try:  # noqa: SIM105
        os.write(report_pipe, marshal.dumps(report))
    except BrokenPipeError:
        pass  # Gauntlet has gone.
    return exit_code


def supervise(lifeline: int, argv: list[str], watchdog: Watchdog | None) -> int:
    """Run the command and return its exit code. Nothing that it started is left running."""
    cleanup.track_descendants()
    signals = _open_signal_pipe()
    child = os.fork()
    if child == 0:
        os._exit(_become_command(argv, watchdog))
    try:
        exit_code = _wait_for_exit(child, lifeline, signals, watchdog)
        if exit_code is not None:
            return exit_code
        cleanup.kill(child)  # It may not have made its process group yet.
        return SIGNALLED + signal.SIGKILL
    finally:
        cleanup.end_descendants(child)


def _open_signal_pipe() -> int:
    """Return a pipe that gets the number of each signal as one byte, so that `select` can wait for signals too."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reading


def _wait_for_exit(child: int, lifeline: int, signals: int, watchdog: Watchdog | None) -> int | None:
    """Return the command's exit code, or None if it must be ended: over a cap, let go by Gauntlet, or on a signal."""
    while not (watchdog and watchdog.is_over_a_cap()):
        timeout = watchdog.seconds_to_next_sample() if watchdog else None
        ready, _, _ = select.select([lifeline, signals], [], [], timeout)
        if lifeline in ready:
            return None
        if signals in ready:
            if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                return None
            exit_code = _reap(child)
            if exit_code is not None:
                return exit_code
    return None


def _reap(child: int) -> int | None:
    """Collect the processes that have exited, and return the command's exit code if it is one of them."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == child:
            code = os.waitstatus_to_exitcode(status)  # -N if signal N ended it.
            return code if code >= 0 else SIGNALLED - code


def _become_command(argv: list[str], watchdog: Watchdog | None) -> int:
    """Replace this forked process with the command. Returns an exit code only if that fails."""
    os.setpgid(0, 0)
    if watchdog:
        watchdog.prepare_command()
    if sys.platform == "linux":
        # Die with the supervisor, which `pkill -9 -f gauntlet` would kill too.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(argv[0], argv)
    except OSError as error:
        print(f"Cannot run {argv[0]}: {error.strerror}.", file=sys.stderr)
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
