"""Doing each piece of work once: for callers that overlap, and for later commands."""

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from gauntlet.core.cache import RESULTS
from gauntlet.core.files import write_atomically
from gauntlet.core.paths import cache_folder
from gauntlet.core.records.base import Record

T = TypeVar("T")
R = TypeVar("R", bound=Record)


class Memo:
    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._waiting: Counter[str] = Counter()

    async def once(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """The work goes on for as long as any caller waits for it."""
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(work())
        task: asyncio.Task[T] = self._tasks[key]
        self._waiting[key] += 1
        try:
            return await asyncio.shield(task)
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key] and (not task.done() or task.cancelled() or task.exception()):
                self.forget(key)
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)

    def forget(self, key: str) -> None:
        self._tasks.pop(key, None)


def recall(key: str, kind: type[R]) -> R | None:
    file = cache_folder() / RESULTS / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):
        os.utime(file)  # Eviction goes by this time.
        return kind.model_validate_json(file.read_bytes())
    return None


def remember(key: str, record: Record) -> None:
    """Keep a record that has been redacted. Where it cannot be kept, the work is done again next time."""
    file = cache_folder() / RESULTS / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):
        write_atomically(file, record.model_dump_json(exclude_defaults=True))
        file.chmod(0o600)


async def cancel_on_error(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but a failure ends the rest before it is raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
