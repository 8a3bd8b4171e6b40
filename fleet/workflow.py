"""The batch as Temporal runs it: an activity for each turn at a job, and a timer for each usage limit."""

import asyncio
from collections import deque
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

from gauntlet.fleet.messages import Batch, Turn, TurnEnded

WORKFLOW, ACTIVITY = "GauntletBatch", "gauntlet_turn"
LANES = 500
"""Jobs that are queued, running or on a timer at once. Temporal allows a workflow 2,000 pending activities."""
TRIES = 10
TURN_LIMIT = timedelta(days=1)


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
            ended = await self._within_budget(number, cap, spent)
            if ended and ended.paused_until:
                self._waiting.appendleft((number, cap, ended.spent_usd))

    async def _within_budget(self, number: int, cap: float | None, spent: float) -> TurnEnded | None:
        """A job holds the most that it may spend, so jobs side by side cannot pass the budget together."""
        batch = self._batch
        if batch.left_usd is None or cap is None:
            return await self._job(number, cap)
        wanted = round(cap - spent, 6)
        async with self._turnstile:
            await workflow.wait_condition(lambda: not self._holders or (batch.left_usd or 0) >= wanted)
            held = min(wanted, batch.left_usd)
            # With less than any job has needed, this one would stop halfway, and its cost be wasted.
            if held <= 0 or held < min(wanted, batch.cheapest_usd):
                return None
            batch.left_usd = round(batch.left_usd - held, 6)
            self._holders += 1
        ended = await self._job(number, round(spent + held, 6))
        self._holders -= 1
        if ended:  # What a lost job spent is not known, so all that it held is taken to be gone.
            batch.left_usd = round(batch.left_usd + held - (ended.spent_usd - spent), 6)
            if ended.spent_usd and not ended.paused_until:
                batch.cheapest_usd = min(batch.cheapest_usd or ended.spent_usd, ended.spent_usd)
        return ended

    async def _job(self, number: int, allowance: float | None) -> TurnEnded | None:
        """Take turns until no limit stops the job, or the history is long. None if no worker could finish a turn."""
        while True:
            try:
                ended: TurnEnded = await workflow.execute_activity(
                    ACTIVITY,
                    Turn(self._batch.id, self._batch.state, number, allowance),
                    result_type=TurnEnded,
                    summary=f"job {number}",
                    start_to_close_timeout=TURN_LIMIT,
                    heartbeat_timeout=timedelta(seconds=self._batch.lease_seconds),
                    retry_policy=RetryPolicy(maximum_attempts=TRIES),
                )
            except ActivityError as error:
                if is_cancelled_exception(error):
                    raise
                self._batch.lost.append(number)
                return None
            if ended.paused_until:
                await workflow.sleep(max(1, ended.paused_until - workflow.time()))
            if not ended.paused_until or workflow.info().is_continue_as_new_suggested():
                return ended
