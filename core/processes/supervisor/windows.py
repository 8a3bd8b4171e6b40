"""The supervisor on Windows. It joins a Job Object that ends every process in it once this one is gone.

    windows.py GAUNTLET_PID

The command comes in the variable GAUNTLET_COMMAND_LINE, where it needs no second round of quoting.
"""

import ctypes
import os
import subprocess
import sys
import threading

KILL_ON_JOB_CLOSE = 0x2000
EXTENDED_LIMIT_INFORMATION = 9
SYNCHRONIZE = 0x100000
THIS_PROCESS = -1
FOREVER = -1
CANNOT_RUN = 126

# JOBOBJECT_EXTENDED_LIMIT_INFORMATION, as 32-bit words. LimitFlags comes after two 64-bit times.
LIMIT_INFORMATION_WORDS = 36 if sys.maxsize > 2**32 else 28
LIMIT_FLAGS_WORD = 4

if sys.platform == "win32":
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel.CreateJobObjectW.restype = ctypes.c_void_p
    kernel.OpenProcess.restype = ctypes.c_void_p

    def main(gauntlet_pid: int, command_line: str) -> int:
        try:
            _join_new_job()
            _exit_with(gauntlet_pid)
            return subprocess.call(command_line, stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)
        except OSError as error:
            print(f"Cannot run the command: {error}", file=sys.stderr, flush=True)
            return CANNOT_RUN

    def _join_new_job() -> None:
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * LIMIT_INFORMATION_WORDS)()
        limits[LIMIT_FLAGS_WORD] = KILL_ON_JOB_CLOSE
        _require(kernel.SetInformationJobObject(job, EXTENDED_LIMIT_INFORMATION, limits, ctypes.sizeof(limits)))
        _require(kernel.AssignProcessToJobObject(job, ctypes.c_void_p(THIS_PROCESS)))

    def _exit_with(pid: int) -> None:
        """Start a thread that ends this process, and so the job, as soon as that other process ends."""
        handle = kernel.OpenProcess(SYNCHRONIZE, False, pid)
        _require(handle)

        def wait_and_exit() -> None:
            kernel.WaitForSingleObject(ctypes.c_void_p(handle), FOREVER)
            os._exit(1)

        threading.Thread(target=wait_and_exit, daemon=True).start()

    def _require(result: int | None) -> None:
        """Raise the last Windows error if a call failed."""
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())

    if __name__ == "__main__":
        exit_code = main(int(sys.argv[1]), os.environ.pop("GAUNTLET_COMMAND_LINE"))
        os._exit(ctypes.c_int32(exit_code).value)  # Exit codes are unsigned there, and `_exit` takes a signed one.
