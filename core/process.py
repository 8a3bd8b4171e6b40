"""Running a command: its output is capped, its time is limited, and nothing that it starts outlives it."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str] | str
MAX_LINE_BYTES = 16_000_000
SUPERVISOR = [os.path.realpath(sys.executable), "-IS", str(Path(__file__).with_name("supervisor.py"))]


@dataclass(frozen=True)
class Completed:
    exit_code: int | None
    """None if it timed out, 127 if the program is missing, 128 + N if signal N ended it."""
    output: str
    seconds: float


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
    argv = as_argv(command)
    program = find_program(argv[0], cwd, env)
    if program is None:
        return Completed(127, f"{argv[0]}: command not found\n", 0)
    watcher = _Watcher(max_output, on_line)
    lifeline, held = os.pipe()
    with os.fdopen(held, "wb") as hold:
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: watcher,
                *(*SUPERVISOR, str(lifeline), program, *argv[1:]),
                stderr=subprocess.PIPE if on_line else subprocess.STDOUT,
                cwd=cwd,
                env=env,
                pass_fds=[lifeline],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return Completed(126, f"Cannot run {argv[0]}: {error}\n", 0)
        finally:
            os.close(lifeline)
        try:
            pipe = transport.get_pipe_transport(0)
            assert isinstance(pipe, asyncio.WriteTransport)
            pipe.write(stdin)
            pipe.write_eof()
            in_time, _ = await asyncio.wait(
                [watcher.exited, watcher.failed], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            hold.close()
            await asyncio.wait([watcher.drained], timeout=5)
            transport.close()
    if watcher.failed.done():
        raise watcher.failed.result()
    return Completed(transport.get_returncode() if in_time else None, watcher.output(), time.monotonic() - started)


def as_argv(command: Command) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(map(str, command))


def find_program(name: str, cwd: Path, env: Mapping[str, str]) -> str | None:
    return shutil.which(str(cwd.absolute() / name) if os.sep in name else name, path=env.get("PATH", os.defpath))


class _Watcher(asyncio.SubprocessProtocol):
    """Takes a command's output as it comes, in constant memory."""

    def __init__(self, limit: int, on_line: Callable[[str], None] | None) -> None:
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()
        self.failed: asyncio.Future[Exception] = loop.create_future()
        self._on_line = on_line
        self._half = max(limit // 2, 1)
        self._kept, self._line = bytearray(), bytearray()
        self._left_out = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._on_line:
            *ends, rest = data.split(b"\n")
            for end in ends:
                self._line += end
                self._finish_line()
            self._line += rest[: MAX_LINE_BYTES - len(self._line)]
            return
        self._kept += data
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self._left_out += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 and self._line:
            self._finish_line()

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def output(self) -> str:
        gap = f"\n[... {self._left_out:,} bytes left out ...]\n".encode() if self._left_out else b""
        kept = self._kept[: self._half] + gap + self._kept[self._half :]
        return kept.decode(errors="replace").replace("\r\n", "\n")

    def _finish_line(self) -> None:
        line, self._line = self._line[:MAX_LINE_BYTES], bytearray()
        if self._on_line and not self.failed.done():
            try:
                self._on_line(line.decode(errors="replace").removesuffix("\r"))
            except Exception as error:
                self.failed.set_result(error)
