"""The two things that a model call waits for: a free slot, and room in the budget."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

from gauntlet.core.records.calls import Call, Route, Step
from gauntlet.core.settings import Settings
from gauntlet.core.status import Paused
from gauntlet.core.text import dollars


class Slots:
    """Allows at most `jobs` calls at once, and fewer while a provider is limiting the rate."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._width = jobs
        self._busy = 0
        self._authors_waiting = 0
        self._changed = asyncio.Condition()

    @contextlib.asynccontextmanager
    async def take(self, is_author: bool) -> AsyncIterator[None]:
        """Hold a slot. Authors go first: a gate has to follow their work, and can run during the reviewers' turn."""
        async with self._changed:
            if is_author:
                await self._wait_as_author()
            else:
                await self._changed.wait_for(lambda: self._has_room() and not self._authors_waiting)
            self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            async with self._changed:
                self._changed.notify_all()

    def narrow(self) -> None:
        """Halve the number of slots, after a provider has limited the rate."""
        self._width = max(1, self._width // 2)

    def widen(self) -> None:
        """Give one slot back, after a call has succeeded."""
        self._width = min(self._jobs, self._width + 1)

    async def _wait_as_author(self) -> None:
        self._authors_waiting += 1
        try:
            await self._changed.wait_for(self._has_room)
        finally:
            self._authors_waiting -= 1
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._busy < self._width


class Budget:
    """The run's cap on spending. Each call in flight holds the most that it may spend, so together they keep to it."""

    def __init__(self, settings: Settings, earlier: Iterable[Call]) -> None:
        self._cap = settings.budget_usd
        self._counts_subscriptions = settings.budget_counts_subscriptions
        self._jobs = settings.jobs
        self._spent = 0.0
        self._cheapest_call = 0.0
        self._dearest_call = 0.0
        self._held: list[float] = []
        self._queue: list[Step] = []
        self._changed = asyncio.Condition()
        for call in earlier:
            self.charge(call)

    def charge(self, call: Call) -> None:
        if not call.cost_usd or not self._counts(call.route):
            return
        self._spent += call.cost_usd
        self._dearest_call = max(self._dearest_call, call.cost_usd)
        if not call.fault:
            self._cheapest_call = min(self._cheapest_call or call.cost_usd, call.cost_usd)

    @contextlib.asynccontextmanager
    async def queue(self, step: Step) -> AsyncIterator[None]:
        """Keep a place for a call while it is set up. When money is short, it goes to the calls that began first."""
        self._queue.append(step)
        try:
            yield
        finally:
            await self._leave_queue(step)

    @contextlib.asynccontextmanager
    async def hold(self, route: Route, wanted: float, step: Step) -> AsyncIterator[float]:
        """Set money aside for one try, and give the amount: `wanted`, or else a share of what is left."""
        if not self._counts(route):
            await self._leave_queue(step)
            yield wanted
            return
        async with self._changed:
            await self._changed.wait_for(lambda: self._is_turn_of(step, wanted))
            allowed = self._share(wanted)
            self._held.append(allowed)
        try:
            await self._leave_queue(step)
            yield allowed
        finally:
            self._held.remove(allowed)
            async with self._changed:
                self._changed.notify_all()

    async def _leave_queue(self, step: Step) -> None:
        self._queue = [queued for queued in self._queue if queued != step]
        async with self._changed:
            self._changed.notify_all()

    def _is_turn_of(self, step: Step, wanted: float) -> bool:
        """Whether this call is alone at the front, or there is enough for it and for every call ahead of it."""
        ahead = self._queue.index(step) if step in self._queue else 0
        if not self._held and not ahead:
            return True
        return self._left() >= self._least_share(wanted) * (1 + ahead)

    def _share(self, wanted: float) -> float:
        """Decide what a call may spend. Raises Paused if so little is left that it would only be wasted."""
        left = self._left()
        if left <= 0 or left < min(self._cheapest_call, wanted):
            raise Paused(
                f"The budget of {dollars(self._cap)} has no room for another call: {dollars(self._spent)} is spent.",
                "Resume with a higher --budget.",
            )
        even_share = left / max(1, self._jobs - len(self._held))
        return min(wanted, left, max(even_share, self._least_share(wanted)))

    def _least_share(self, wanted: float) -> float:
        """The amount with which a call is unlikely to be cut short."""
        if not self._dearest_call:
            return wanted  # Until one call has been paid for, nothing says how much is enough.
        return min(wanted, max(3 * self._dearest_call, wanted / 4))

    def _left(self) -> float:
        return round(self._cap - self._spent - sum(self._held), 6)

    def _counts(self, route: Route) -> bool:
        if route.account == "subscription":
            return self._counts_subscriptions
        return route.account in ("api", "script")
