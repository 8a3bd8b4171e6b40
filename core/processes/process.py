"""Running a command: its output, time and resources are capped, and nothing that it starts outlives it."""

import asyncio
import contextlib
import marshal
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gauntlet.core.processes import windows
from gauntlet.core.processes.caps import Resources
from gauntlet.core.processes.machine_faults import raise_if_shortage

Argv = Sequence[str] | str
MAX_LINE_BYTES = 16_000_000
# The interpreter itself: a virtual environment's python.exe is only a launcher for it.
PYTHON = [os.path.realpath(getattr(sys, "_base_executable", sys.executable)), "-IS"]
_HERE = Path(__file__).resolve().parent
_DRAIN_SECONDS = 5
_KILLED = 128 + 9


@dataclass(frozen=True)
class Completed:
    exit_code: int | None
    """None if it timed out, 127 if the program is missing, 128 + N if signal N ended it."""
    output: str
    seconds: float
    over_cap: str = ""
    """The cap that stopped it, such as "more than 500 MB of memory (sandbox.memory_mb)"."""
    usage: Resources = field(default_factory=Resources)
    """The most that it was seen to use. Only a command with caps is measured."""
    least_room: Mapping[str, int] = field(default_factory=dict)
    """The fewest free bytes seen in each folder that it could write. The name "" stands for those in memory."""

    @property
    def summary(self) -> str:
        """How it ended, for a log. With its output, unless it succeeded."""
        ending = "timed out" if self.exit_code is None else f"exit {self.exit_code}"
        output = "" if self.exit_code == 0 else self.output
        return f"{ending} after {self.seconds:.2f} s\n{output}"


async def run(
    command: Argv,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes = b"",
    on_line: Callable[[str], None] | None = None,
    max_output: int = 200_000,
    caps: Resources | None = None,
    writable: Sequence[Path] = (),
    pass_fds: Sequence[int] = (),
) -> Completed:
    """Run `command`, through the platform's shell if it is a string.

    The output is stdout and stderr together. With `on_line`, that gets each line of stdout, and the output is stderr.
    What it writes under `writable` counts against `caps`, which do not hold on Windows.
    """
    started = time.monotonic()
    watcher = _Watcher(max_output, on_line)
    terms = [caps.memory_mb, caps.processes, caps.disk_mb, *(path.absolute() for path in writable)] if caps else []
    with contextlib.closing(_Report()) as report, contextlib.ExitStack() as lifeline:
        try:
            if sys.platform == "win32":
                transport = await _start_on_windows(command, cwd, env, watcher, lifeline)
            else:
                transport = await _start(command, cwd, env, watcher, lifeline, report, terms, pass_fds)
        except FileNotFoundError as error:
            problem = f"{error}: command not found" if cwd.is_dir() else f"There is no folder {cwd} to run in"
            return Completed(127, f"{problem}\n", 0)
        except (OSError, ValueError) as error:
            if isinstance(error, OSError):
                raise_if_shortage(error)
            return Completed(126, f"Cannot run {as_argv(command)[0]}: {error}\n", 0)
        try:
            pipe = transport.get_pipe_transport(0)
            assert isinstance(pipe, asyncio.WriteTransport)
            pipe.write(stdin)
            pipe.write_eof()
            in_time = await watcher.wait(timeout)
        finally:
            lifeline.close()
            try:
                await asyncio.wait([watcher.drained], timeout=_DRAIN_SECONDS)
            finally:
                # Closing would kill a supervisor that is still at work, as it is after a second cancellation.
                watcher.exited.add_done_callback(lambda _: transport.close())
                if watcher.exited.done():
                    transport.close()
        found = report.read()
    if watcher.failure.done():
        raise watcher.failure.result()
    if number := found.get("errno"):
        raise_if_shortage(OSError(number, os.strerror(number)))
    output = watcher.output()
    exit_code = transport.get_returncode() if in_time else None
    over_cap = ""
    if caps and found.get("over"):
        over_cap = caps.describe_excess(found["over"])
        output += f"\nGauntlet stopped this command: it used {over_cap}.\n"
        exit_code = _KILLED
    return Completed(
        exit_code,
        output,
        time.monotonic() - started,
        over_cap=over_cap,
        usage=Resources(**found.get("usage", {})),
        least_room=found.get("least_room", {}),
    )


def as_line(command: Argv) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))


def as_argv(command: Argv) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(map(str, command))


async def _start(
    command: Argv,
    cwd: Path,
    env: Mapping[str, str],
    watcher: "_Watcher",
    lifeline: contextlib.ExitStack,
    report: "_Report",
    terms: Sequence[object],
    pass_fds: Sequence[int],
) -> asyncio.SubprocessTransport:
    """Start the command under a supervisor, which ends the whole tree when `lifeline` is closed."""
    name, *arguments = as_argv(command)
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
            [_HERE / "supervisor.py", watched, reporting, *terms, "--", program, *arguments],
            watcher,
            cwd=cwd,
            env=env,
            pass_fds=[watched, reporting, *pass_fds],
            start_new_session=True,
        )


if sys.platform == "win32":

    async def _start_on_windows(
        command: Argv, cwd: Path, env: Mapping[str, str], watcher: "_Watcher", lifeline: contextlib.ExitStack
    ) -> asyncio.SubprocessTransport:
        env = {name: os.environ[name] for name in windows.VARIABLES if name in os.environ} | dict(env)
        transport = await _start_python(
            [_HERE / "supervisor_windows.py", os.getpid()],
            watcher,
            cwd=cwd,
            env=env | {"GAUNTLET_COMMAND_LINE": windows.command_line(command, cwd, env)},
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
        lifeline.callback(lambda: None if watcher.exited.done() else transport.kill())
        return transport


async def _start_python(
    arguments: Sequence[object], watcher: "_Watcher", **options: Any
) -> asyncio.SubprocessTransport:
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: watcher,
        *PYTHON,
        *map(str, arguments),
        stderr=subprocess.PIPE if watcher.on_line else subprocess.STDOUT,
        **options,
    )
    return transport


class _Report:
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


class _Watcher(asyncio.SubprocessProtocol):
    """Takes a command's output as it comes, in constant memory."""

    def __init__(self, limit: int, on_line: Callable[[str], None] | None) -> None:
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[Any] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()
        self.failure: asyncio.Future[Exception] = loop.create_future()
        self.on_line = on_line
        self._half = max(limit // 2, 1)
        self._head, self._tail, self._line = bytearray(), bytearray(), bytearray()
        self._left_out = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self.on_line:
            *ends, rest = data.split(b"\n")
            for end in ends:
                self._line += end
                self._finish_line()
            self._line += rest[: MAX_LINE_BYTES - len(self._line)]
            return
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._half) > 0:
            del self._tail[:excess]
            self._left_out += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 and self._line:
            self._finish_line()

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    async def wait(self, timeout: float) -> bool:
        """Until the command exits or `on_line` raises. False if neither happens in time."""
        done, _ = await asyncio.wait([self.exited, self.failure], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        return bool(done)

    def output(self) -> str:
        gap = f"\n[... {self._left_out:,} bytes left out ...]\n".encode() if self._left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace").replace("\r\n", "\n")

    def _finish_line(self) -> None:
        line, self._line = self._line[:MAX_LINE_BYTES], bytearray()
        if self.on_line and not self.failure.done():
            try:
                self.on_line(line.decode(errors="replace").removesuffix("\r"))
            except Exception as error:
                self.failure.set_result(error)
