"""Runs one command and ends all that it started, when it exits or when Gauntlet lets go of it or dies.

This is a program of its own, since a process killed with -9 can clean up nothing. It starts before every command,
so it imports only what is built into Python.

    unix.py LIFELINE REPORT [MEMORY_MB PROCESSES DISK_MB FOLDER...] -- PROGRAM ARGUMENT...

LIFELINE is the read end of a pipe that only Gauntlet holds. REPORT is the write end of another, for what the command
used. With caps, the command is ended once it passes one. The folders are those that it can write in.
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
    from gauntlet.core.processes.supervisor.watchdog import Watch
else:
    import _signal as signal  # The same calls without the enum module, which would add half to the start-up time.

    sys.path.append(__file__.rpartition("/")[0])
    import cleanup
    from watchdog import Watch

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


def main(arguments: list[str]) -> int:
    lifeline = int(arguments[0])
    report = int(arguments[1])
    os.set_inheritable(lifeline, False)
    os.set_inheritable(report, False)
    caps = arguments[2 : arguments.index("--")]
    watch = Watch(int(caps[0]), int(caps[1]), int(caps[2]), caps[3:]) if caps else None
    try:
        code = supervise(lifeline, arguments[3 + len(caps) :], watch)
        found = watch.finish() if watch else {}
    except OSError as error:
        print(f"Cannot run the command: {error.strerror}.", file=sys.stderr)
        code = 126
        found = {"errno": error.errno}
    try:  # noqa: SIM105
        os.write(report, marshal.dumps(found))
    except BrokenPipeError:
        pass  # Gauntlet has gone.
    return code


def supervise(lifeline: int, argv: list[str], watch: Watch | None) -> int:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # daemons become our children, not init's
    else:
        os.environ[cleanup.MARK] = str(os.getpid())
    signalled, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    if not (child := os.fork()):
        os._exit(_become(argv, watch))
    try:
        while not (watch and watch.is_over_a_cap()):
            ready = select.select([lifeline, signalled], [], [], watch.wait() if watch else None)[0]
            if not ready:
                continue
            if lifeline in ready or set(os.read(signalled, 4096)) != {signal.SIGCHLD}:
                break
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        cleanup.kill(child)  # It may not have made its group yet.
        return 128 + signal.SIGKILL
    finally:
        cleanup.kill(-child)
        if sys.platform == "linux":
            cleanup.end_orphans()
        else:
            cleanup.end_marked()


def _become(argv: list[str], watch: Watch | None) -> int:
    os.setpgid(0, 0)
    if watch:
        watch.prepare_command()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # `pkill -9 -f gauntlet` ends us too.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(argv[0], argv)
    except OSError as error:
        print(f"Cannot run {argv[0]}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
