"""Starts a command under its platform's supervisor, and lets go of it. This is Gauntlet's side of supervisor/."""

import asyncio
import contextlib
import marshal
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gauntlet.core.processes import windows
from gauntlet.core.processes.caps import Resources
from gauntlet.core.processes.output import OutputCollector

# The interpreter itself, since a virtual environment's python.exe is only a launcher for it.
_INTERPRETER = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
PYTHON = [_INTERPRETER, "-IS"]
"""Runs one of Gauntlet's small programs, with no site packages and none of the user's PYTHON variables."""

_PROGRAMS = Path(__file__).resolve().with_name("supervisor")
_DRAIN_SECONDS = 5
_MAX_REPORT_BYTES = 65536


@dataclass(frozen=True)
class Report:
    """What the supervisor says as it exits."""

    passed_cap: str = ""
    """The field of `Resources` whose cap the command passed, if any."""
    usage: Resources = field(default_factory=Resources)
    least_room: Mapping[str, int] = field(default_factory=dict)
    errno: int | None = None
    """The error that kept the supervisor from running the command."""


class Supervisor:
    """A handle on the supervisor of one command. Closing it ends the command and all that the command started."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, collector: OutputCollector, cwd: Path, env: Mapping[str, str]) -> None:
        self._collector = collector
        self._cwd = cwd
        self._env = env
        self._lifeline = contextlib.ExitStack()
        """Closing this tells the supervisor to end the command."""
        self._report_pipe: int | None = None

    async def start(
        self, argv: Sequence[str], caps: Resources | None, writable: Sequence[Path], pass_fds: Sequence[int]
    ) -> None:
        """Start the command on Linux or macOS. supervisor/unix.py describes the arguments."""
        name, *arguments = argv
        program = self._find_program(name)
        with contextlib.ExitStack() as handed_over:
            lifeline = self._open_lifeline()
            handed_over.callback(os.close, lifeline)
            report = self._open_report_pipe()
            handed_over.callback(os.close, report)
            await self._start_python(
                [_PROGRAMS / "unix.py", lifeline, report, *_cap_arguments(caps, writable), "--", program, *arguments],
                env=self._env,
                pass_fds=[lifeline, report, *pass_fds],
                start_new_session=True,
            )

    if sys.platform == "win32":

        async def start_on_windows(self, command: Sequence[str] | str) -> None:
            env = {name: os.environ[name] for name in windows.VARIABLES if name in os.environ}
            env.update(self._env)
            env["GAUNTLET_COMMAND_LINE"] = windows.command_line(command, self._cwd, env)
            await self._start_python(
                [_PROGRAMS / "windows.py", os.getpid()],
                env=env,
                creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
            )
            self._lifeline.callback(self._kill)

        def _kill(self) -> None:
            if not self._collector.exited.done():
                self._transport.kill()

    async def communicate(self, stdin: bytes, timeout: float) -> int | None:
        """Send the input, wait for the command and end what is left of it. Returns its exit code, or None if late."""
        try:
            pipe = self._transport.get_pipe_transport(0)
            assert isinstance(pipe, asyncio.WriteTransport)
            pipe.write(stdin)
            pipe.write_eof()
            in_time = await self._collector.wait(timeout)
        finally:
            await self._end_command()
        if not in_time:
            return None
        return self._transport.get_returncode()

    def read_report(self) -> Report:
        """Return the supervisor's report, which is empty if the supervisor was killed or has not finished."""
        if self._report_pipe is None:
            return Report()
        try:
            fields = marshal.loads(os.read(self._report_pipe, _MAX_REPORT_BYTES))
        except (BlockingIOError, EOFError):
            return Report()
        return Report(
            passed_cap=fields.get("passed_cap", ""),
            usage=Resources(**fields.get("usage", {})),
            least_room=fields.get("least_room", {}),
            errno=fields.get("errno"),
        )

    def close(self) -> None:
        try:
            self._lifeline.close()
        finally:
            if self._report_pipe is not None:
                os.close(self._report_pipe)

    def _find_program(self, name: str) -> str:
        """Look for a program on the command's own PATH, or from its folder if the name is a path."""
        wanted = name
        if os.sep in name:
            wanted = str(self._cwd.absolute() / name)
        program = shutil.which(wanted, path=self._env.get("PATH", os.defpath))
        if program is None:
            raise FileNotFoundError(name)
        return program

    def _open_lifeline(self) -> int:
        """Return the supervisor's end of a pipe that closes when Gauntlet lets go of the command, or dies."""
        theirs, ours = os.pipe()
        self._lifeline.callback(os.close, ours)
        return theirs

    def _open_report_pipe(self) -> int:
        """Return the supervisor's end of the pipe for its report."""
        self._report_pipe, theirs = os.pipe()
        os.set_blocking(self._report_pipe, False)
        return theirs

    async def _start_python(self, arguments: Sequence[object], **options: Any) -> None:
        self._transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self._collector,
            *PYTHON,
            *map(str, arguments),
            cwd=self._cwd,
            stderr=subprocess.PIPE if self._collector.on_line else subprocess.STDOUT,
            **options,
        )

    async def _end_command(self) -> None:
        """Have the supervisor end the command's processes, and wait a little for the last of their output."""
        self._lifeline.close()
        try:
            await asyncio.wait([self._collector.drained], timeout=_DRAIN_SECONDS)
        finally:
            # Closing would kill a supervisor that is still at work, as it is after a second cancellation.
            if self._collector.exited.done():
                self._transport.close()
            else:
                self._collector.exited.add_done_callback(lambda _: self._transport.close())


def _cap_arguments(caps: Resources | None, writable: Sequence[Path]) -> list[object]:
    if caps is None:
        return []
    folders = [path.absolute() for path in writable]
    return [caps.memory_mb, caps.processes, caps.disk_mb, *folders]
