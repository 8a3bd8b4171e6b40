"""Running a command: its output is capped, its time is limited, and nothing that it starts outlives it."""

import asyncio
import contextlib
import functools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import windows

Command = Sequence[str] | str
MAX_LINE_BYTES = 16_000_000
# The interpreter itself: a virtual environment's python.exe is only a launcher for it.
PYTHON = [os.path.realpath(getattr(sys, "_base_executable", sys.executable)), "-IS"]
_HERE = Path(__file__).resolve().parent
_DRAIN_SECONDS = 5


@dataclass(frozen=True)
class Completed:
    exit_code: int | None
    """None if it timed out, 127 if the program is missing, 128 + N if signal N ended it."""
    output: str
    seconds: float
    over_cap: str = ""
    """The cap that stopped it, such as "more than 500 MB of memory (sandbox.memory_mb)"."""


async def run(
    command: Command,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes = b"",
    on_line: Callable[[str], None] | None = None,
    max_output: int = 200_000,
) -> Completed:
    """Run `command`, through the platform's shell if it is a string.

    The output is stdout and stderr together. With `on_line`, that gets each line of stdout, and the output is stderr.
    """
    started = time.monotonic()
    watcher = _Watcher(max_output, on_line)
    with contextlib.ExitStack() as lifeline:
        try:
            transport = await _start(command, cwd, env, watcher, lifeline)
        except FileNotFoundError as error:
            problem = f"{error}: command not found" if cwd.is_dir() else f"There is no folder {cwd} to run in"
            return Completed(127, f"{problem}\n", 0)
        except (OSError, ValueError) as error:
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
    if watcher.failure.done():
        raise watcher.failure.result()
    return Completed(transport.get_returncode() if in_time else None, watcher.output(), time.monotonic() - started)


def as_argv(command: Command) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(map(str, command))


async def _start(
    command: Command, cwd: Path, env: Mapping[str, str], watcher: "_Watcher", lifeline: contextlib.ExitStack
) -> asyncio.SubprocessTransport:
    """Start the command under a supervisor, which ends the whole tree when `lifeline` is closed."""
    start = functools.partial(
        asyncio.get_running_loop().subprocess_exec,
        lambda: watcher,
        *PYTHON,
        stderr=subprocess.PIPE if watcher.on_line else subprocess.STDOUT,
        cwd=cwd,
    )
    if sys.platform == "win32":
        env = {name: os.environ[name] for name in windows.VARIABLES if name in os.environ} | dict(env)
        transport, _ = await start(
            *(str(_HERE / "supervisor_windows.py"), str(os.getpid())),
            env=env | {"GAUNTLET_COMMAND_LINE": windows.command_line(command, cwd, env)},
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
        lifeline.callback(lambda: None if watcher.exited.done() else transport.kill())
        return transport
    name, *arguments = as_argv(command)
    program = shutil.which(str(cwd.absolute() / name) if os.sep in name else name, path=env.get("PATH", os.defpath))
    if program is None:
        raise FileNotFoundError(name)
    watched, held = os.pipe()
    lifeline.callback(os.close, held)
    try:
        transport, _ = await start(
            *(str(_HERE / "supervisor.py"), str(watched), program, *arguments),
            env=env,
            pass_fds=[watched],
            start_new_session=True,
        )
    finally:
        os.close(watched)
    return transport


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
