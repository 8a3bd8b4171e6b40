"""Collects the output of a running command in bounded memory, however much it prints."""

import asyncio
from collections.abc import Callable
from typing import Any

MAX_LINE_BYTES = 16_000_000
_STDOUT = 1


class OutputCollector(asyncio.SubprocessProtocol):
    """Takes a command's output as it comes, and learns when the command ends.

    With `on_line`, each line of stdout goes there, and only stderr is kept.
    """

    def __init__(self, limit: int, on_line: Callable[[str], None] | None) -> None:
        loop = asyncio.get_running_loop()
        self.on_line = on_line
        self.exited: asyncio.Future[Any] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()
        """Done once the command has exited and all its pipes are closed."""
        self._on_line_error: asyncio.Future[Exception] = loop.create_future()
        self._kept = _HeadAndTail(limit)
        self._line = bytearray()

    async def wait(self, timeout: float) -> bool:
        """Wait until the command exits or `on_line` raises. Returns False if neither happens in time."""
        endings = [self.exited, self._on_line_error]
        done, _ = await asyncio.wait(endings, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        return bool(done)

    def output(self) -> str:
        return self._kept.text()

    def raise_if_on_line_failed(self) -> None:
        if self._on_line_error.done():
            raise self._on_line_error.result()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT and self.on_line:
            self._split_into_lines(data)
        else:
            self._kept.add(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT and self._line:
            self._finish_line()

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def _split_into_lines(self, data: bytes) -> None:
        *line_ends, unfinished = data.split(b"\n")
        for line_end in line_ends:
            self._line += line_end
            self._finish_line()
        room = MAX_LINE_BYTES - len(self._line)
        self._line += unfinished[:room]

    def _finish_line(self) -> None:
        line = self._line[:MAX_LINE_BYTES]
        self._line = bytearray()
        if self.on_line is None or self._on_line_error.done():
            return
        try:
            self.on_line(line.decode(errors="replace").removesuffix("\r"))
        except Exception as error:
            # Raised from here, it would only be logged by the event loop.
            self._on_line_error.set_result(error)


class _HeadAndTail:
    """Keeps the first and the last bytes of a stream, up to `limit` in all."""

    def __init__(self, limit: int) -> None:
        self._half = max(limit // 2, 1)
        self._head = bytearray()
        self._tail = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = len(self._tail) - self._half
        if excess > 0:
            del self._tail[:excess]
            self._left_out += excess

    def text(self) -> str:
        notice = b""
        if self._left_out:
            notice = f"\n[... {self._left_out:,} bytes left out ...]\n".encode()
        return (self._head + notice + self._tail).decode(errors="replace").replace("\r\n", "\n")
