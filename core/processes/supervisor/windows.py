"""The supervisor on Windows. It joins a Job Object that ends every process in it once this one is gone.

It takes Gauntlet's process id. The command line comes in a variable, where it needs no second round of quoting.
"""

import ctypes
import os
import subprocess
import sys
import threading

KILL_ON_JOB_CLOSE = 0x2000
EXTENDED_LIMIT_INFORMATION = 9
SYNCHRONIZE = 0x100000

if sys.platform == "win32":

    def supervise(owner: int, command_line: str) -> int:
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only LimitFlags, after two 64-bit times, is set.
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 2**32 else 28))(0, 0, 0, 0, KILL_ON_JOB_CLOSE)
        if not (
            kernel.SetInformationJobObject(job, EXTENDED_LIMIT_INFORMATION, limits, ctypes.sizeof(limits))
            and kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))  # -1 is this process.
            and (gauntlet := kernel.OpenProcess(SYNCHRONIZE, False, owner))
        ):
            raise ctypes.WinError(ctypes.get_last_error())

        def end_with_gauntlet() -> None:
            kernel.WaitForSingleObject(ctypes.c_void_p(gauntlet), -1)
            os._exit(1)

        threading.Thread(target=end_with_gauntlet, daemon=True).start()
        return subprocess.call(command_line, stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)

    if __name__ == "__main__":
        try:
            code = supervise(int(sys.argv[1]), os.environ.pop("GAUNTLET_COMMAND_LINE"))
        except OSError as error:
            print(f"Cannot run the command: {error}", file=sys.stderr, flush=True)
            code = 126
        os._exit(ctypes.c_int32(code).value)
