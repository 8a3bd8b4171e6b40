"""Running async work side by side, and sharing it among callers that overlap."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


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


async def cancel_on_error(work: Iterable[Awaitable[T]]) -> list[T]:
    """Return all the results, as `asyncio.gather` does, but end the rest of the work before raising a failure."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
