"""Doing each piece of work once: for callers that overlap, and for later commands."""

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

from gauntlet.core.cache import RESULTS
from gauntlet.core.files import write_atomically
from gauntlet.core.paths import cache_folder
from gauntlet.core.records.base import Record

T = TypeVar("T")
R = TypeVar("R", bound=Record)


class Memo:
    """Shares one piece of async work, and its result, among all who ask for it by the same key."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._waiting: Counter[str] = Counter()

    async def once(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Return the result of the work, which is started if need be. It goes on while any caller still waits."""
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(work())
        task: asyncio.Task[T] = self._tasks[key]
        self._waiting[key] += 1
        try:
            return await asyncio.shield(task)
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key] and not _has_succeeded(task):
                self.forget(key)
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)

    def forget(self, key: str) -> None:
        self._tasks.pop(key, None)


def _has_succeeded(task: asyncio.Task[Any]) -> bool:
    return task.done() and not task.cancelled() and not task.exception()


def recall(key: str, kind: type[R]) -> R | None:
    """Return the record that `remember` kept under this key, or None if it is gone or cannot be read."""
    file = _file_for(key)
    with contextlib.suppress(OSError, ValueError):
        os.utime(file)  # Eviction goes by this time.
        return kind.model_validate_json(file.read_bytes())
    return None


def remember(key: str, record: Record) -> None:
    """Keep a record on disk. It must be redacted already. If it cannot be kept, the work is done again next time."""
    file = _file_for(key)
    with contextlib.suppress(OSError, ValueError):
        write_atomically(file, record.model_dump_json(exclude_defaults=True))
        file.chmod(0o600)


def _file_for(key: str) -> Path:
    return cache_folder() / RESULTS / f"{key}.json"


async def cancel_on_error(work: Iterable[Awaitable[T]]) -> list[T]:
    """Return all the results, as `asyncio.gather` does, but end the rest of the work before raising a failure."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
