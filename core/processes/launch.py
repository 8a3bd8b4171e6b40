"""Starts a command under its platform's supervisor."""

import asyncio
import contextlib
import marshal
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gauntlet.core.processes import windows
from gauntlet.core.processes.output import Watcher

# The interpreter itself: a virtual environment's python.exe is only a launcher for it.
PYTHON = [os.path.realpath(getattr(sys, "_base_executable", sys.executable)), "-IS"]

_HERE = Path(__file__).resolve().parent


async def start(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    watcher: Watcher,
    lifeline: contextlib.ExitStack,
    report: "Report",
    terms: Sequence[object],
    pass_fds: Sequence[int],
) -> asyncio.SubprocessTransport:
    """Start the command under a supervisor, which ends the whole tree when `lifeline` is closed."""
    name, *arguments = argv
    program = shutil.which(str(cwd.absolute() / name) if os.sep in name else name, path=env.get("PATH", os.defpath))
    if program is None:
        raise FileNotFoundError(name)
    with contextlib.ExitStack() as handed_over:
        watched, held = os.pipe()
        lifeline.callback(os.close, held)
        handed_over.callback(os.close, watched)
        reporting = report.open()
        handed_over.callback(os.close, reporting)
        return await _start_python(
            [_HERE / "supervisor/unix.py", watched, reporting, *terms, "--", program, *arguments],
            watcher,
            cwd=cwd,
            env=env,
            pass_fds=[watched, reporting, *pass_fds],
            start_new_session=True,
        )


if sys.platform == "win32":

    async def start_on_windows(
        command: Sequence[str] | str,
        cwd: Path,
        env: Mapping[str, str],
        watcher: Watcher,
        lifeline: contextlib.ExitStack,
    ) -> asyncio.SubprocessTransport:
        env = {name: os.environ[name] for name in windows.VARIABLES if name in os.environ} | dict(env)
        transport = await _start_python(
            [_HERE / "supervisor/windows.py", os.getpid()],
            watcher,
            cwd=cwd,
            env=env | {"GAUNTLET_COMMAND_LINE": windows.command_line(command, cwd, env)},
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
        lifeline.callback(lambda: None if watcher.exited.done() else transport.kill())
        return transport


async def _start_python(arguments: Sequence[object], watcher: Watcher, **options: Any) -> asyncio.SubprocessTransport:
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: watcher,
        *PYTHON,
        *map(str, arguments),
        stderr=subprocess.PIPE if watcher.on_line else subprocess.STDOUT,
        **options,
    )
    return transport


class Report:
    """The pipe on which the supervisor says, as it exits, what the command used."""

    def __init__(self) -> None:
        self._reading: int | None = None

    def open(self) -> int:
        """Returns the supervisor's end."""
        self._reading, writing = os.pipe()
        os.set_blocking(self._reading, False)
        return writing

    def read(self) -> dict[str, Any]:
        """Empty if the supervisor was killed, or has not finished."""
        if self._reading is not None:
            with contextlib.suppress(BlockingIOError, EOFError):
                return dict(marshal.loads(os.read(self._reading, 65536)))
        return {}

    def close(self) -> None:
        if self._reading is not None:
            os.close(self._reading)
