"""Collects the output of a running command."""

import asyncio
from collections.abc import Callable
from typing import Any

MAX_LINE_BYTES = 16_000_000


class Watcher(asyncio.SubprocessProtocol):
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
