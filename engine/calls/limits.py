"""The two things that a model call waits for: a free slot, and room in the budget."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

from gauntlet.core.records.calls import Call, Route, Step
from gauntlet.core.settings import Settings
from gauntlet.core.status import Paused
from gauntlet.core.text import dollars


class Slots:
    """At most `jobs` calls at once, and fewer while a provider is limiting the rate."""

    def __init__(self, jobs: int) -> None:
        self._jobs = self._width = jobs
        self._busy = self._authors_waiting = 0
        self._changed = asyncio.Condition()

    @contextlib.asynccontextmanager
    async def take(self, is_author: bool) -> AsyncIterator[None]:
        """Authors go first: a gate has to follow their work, and it can run while the reviewers have their turn."""
        async with self._changed:
            self._authors_waiting += is_author
            try:
                await self._changed.wait_for(
                    lambda: self._busy < self._width and (is_author or not self._authors_waiting)
                )
                self._busy += 1
            finally:
                self._authors_waiting -= is_author
                self._changed.notify_all()
        try:
            yield
        finally:
            self._busy -= 1
            async with self._changed:
                self._changed.notify_all()

    def narrow(self) -> None:
        self._width = max(1, self._width // 2)

    def widen(self) -> None:
        self._width = min(self._jobs, self._width + 1)


class Budget:
    """Each call in flight holds the most that it may spend, so calls side by side cannot pass the cap together."""

    def __init__(self, settings: Settings, earlier: Iterable[Call]) -> None:
        self._cap = settings.budget_usd
        self._counts_subscriptions = settings.budget_counts_subscriptions
        self._jobs = settings.jobs
        self._spent = self._cheapest = self._dearest = 0.0
        self._held: list[float] = []
        self._line: list[Step] = []
        self._changed = asyncio.Condition()
        for call in earlier:
            self.charge(call)

    def charge(self, call: Call) -> None:
        if call.cost_usd and self._counts(call.route):
            self._spent += call.cost_usd
            self._dearest = max(self._dearest, call.cost_usd)
            if not call.fault:
                self._cheapest = min(self._cheapest or call.cost_usd, call.cost_usd)

    @contextlib.asynccontextmanager
    async def queue(self, step: Step) -> AsyncIterator[None]:
        """When money is short it goes to calls in the order in which they began, however long each takes to set up."""
        self._line.append(step)
        try:
            yield
        finally:
            await self._leave_line(step)

    async def _leave_line(self, step: Step) -> None:
        self._line = [each for each in self._line if each != step]
        async with self._changed:
            self._changed.notify_all()

    @contextlib.asynccontextmanager
    async def hold(self, route: Route, wanted: float, step: Step) -> AsyncIterator[float]:
        """What one call may spend: `wanted`, or its share of what is left."""
        if not self._counts(route):
            await self._leave_line(step)
            yield wanted
            return

        def is_its_turn() -> bool:
            ahead = self._line.index(step) if step in self._line else 0
            return not (self._held or ahead) or self._left() >= self._least_share(wanted) * (1 + ahead)

        async with self._changed:
            await self._changed.wait_for(is_its_turn)
            # A call with less than any has needed would be cut short, and its cost wasted.
            if self._left() <= 0 or self._left() < min(self._cheapest, wanted):
                raise Paused(
                    f"The budget of {dollars(self._cap)} has no room for another call: "
                    f"{dollars(self._spent)} is spent.",
                    "Resume with a higher --budget.",
                )
            even_share = self._left() / max(1, self._jobs - len(self._held))
            allowed = min(wanted, self._left(), max(even_share, self._least_share(wanted)))
            self._held.append(allowed)
        try:
            await self._leave_line(step)
            yield allowed
        finally:
            self._held.remove(allowed)
            async with self._changed:
                self._changed.notify_all()

    def _least_share(self, wanted: float) -> float:
        """Enough that the call is unlikely to be cut short. Until one has been paid for, nothing says how much."""
        return min(wanted, max(3 * self._dearest, wanted / 4)) if self._dearest else wanted

    def _left(self) -> float:
        return round(self._cap - self._spent - sum(self._held), 6)

    def _counts(self, route: Route) -> bool:
        return route.account in ("api", "script") or (route.account == "subscription" and self._counts_subscriptions)
