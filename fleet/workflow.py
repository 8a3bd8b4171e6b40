"""The batch as Temporal runs it: an activity for each turn at a job, and a timer for each usage limit."""

import asyncio
from collections import deque
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

from .messages import Batch, Turn, TurnEnded

WORKFLOW, ACTIVITY = "GauntletBatch", "gauntlet_turn"
LANES = 500
"""Jobs that are queued, running or on a timer at once. Temporal allows a workflow 2,000 pending activities."""
TRIES = 10


@workflow.defn(name=WORKFLOW, sandboxed=False)
class BatchWorkflow:
    @workflow.run
    async def run(self, batch: Batch) -> list[int]:
        self._batch, self._waiting = batch, deque(batch.waiting)
        self._holders, self._turnstile = 0, asyncio.Lock()
        await asyncio.gather(*(self._lane() for _ in range(min(LANES, len(batch.waiting)))))
        if self._waiting:
            workflow.continue_as_new(replace(batch, waiting=list(self._waiting)))
        return batch.lost

    async def _lane(self) -> None:
        while self._waiting and not workflow.info().is_continue_as_new_suggested():
            number, cap, spent = self._waiting.popleft()
            if (held := await self._hold(cap - spent)) == 0:
                continue
            ended = await self._turn(number, None if held is None else round(spent + held, 6))
            if held is not None:
                # What a lost job spent is not known, so all that it held is taken to be gone.
                self._release(held - (ended.spent_usd - spent) if ended else 0, ended)
            if ended and ended.paused_until:
                await workflow.sleep(max(1, ended.paused_until - workflow.time()))
                self._waiting.appendleft((number, cap, ended.spent_usd))

    async def _turn(self, number: int, allowance: float | None) -> TurnEnded | None:
        try:
            ended: TurnEnded = await workflow.execute_activity(
                ACTIVITY,
                Turn(self._batch.id, self._batch.state, number, allowance),
                result_type=TurnEnded,
                summary=f"job {number}",
                start_to_close_timeout=timedelta(days=1),
                heartbeat_timeout=timedelta(seconds=self._batch.lease_seconds),
                retry_policy=RetryPolicy(maximum_attempts=TRIES),
            )
        except ActivityError as error:
            if is_cancelled_exception(error):
                raise
            self._batch.lost.append(number)
            return None
        return ended

    async def _hold(self, wanted: float) -> float | None:
        """A job holds the most that it may spend, so jobs side by side cannot pass the budget together."""
        batch = self._batch
        if batch.left_usd is None:
            return None
        async with self._turnstile:
            await workflow.wait_condition(lambda: not self._holders or (batch.left_usd or 0) >= wanted)
            held = round(min(wanted, batch.left_usd), 6)
            # With less than any job has needed, this one would stop halfway, and its cost be wasted.
            if held <= 0 or held < min(wanted, batch.cheapest_usd):
                return 0
            batch.left_usd -= held
            self._holders += 1
            return held

    def _release(self, unspent: float, ended: TurnEnded | None) -> None:
        batch = self._batch
        batch.left_usd = round((batch.left_usd or 0) + unspent, 6)
        self._holders -= 1
        if ended and ended.spent_usd and not ended.paused_until:
            batch.cheapest_usd = min(batch.cheapest_usd or ended.spent_usd, ended.spent_usd)
