"""The batch workflow on a real server, with an activity that stands in for the jobs."""

import asyncio
import time

import pytest
from fleet_support import fleet_fixture, servers_fixture
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from gauntlet.fleet import workflow
from gauntlet.fleet.messages import Batch, Turn, TurnEnded

__all__ = ["fleet_fixture", "servers_fixture"]
pytestmark = pytest.mark.slow


@pytest.fixture
def run_batch(fleet):
    async def run(work, caps, budget):
        @activity.defn(name=workflow.ACTIVITY)
        async def turn(turn: Turn) -> TurnEnded:
            return await work(turn)

        client = await Client.connect(f"127.0.0.1:{fleet.port}")
        batch = Batch(fleet.queue, "state", 30, budget, [(number, cap, 0) for number, cap in enumerate(caps, 1)])
        async with Worker(client, task_queue=fleet.queue, workflows=[workflow.BatchWorkflow], activities=[turn]):
            return await client.execute_workflow(workflow.WORKFLOW, batch, id=batch.id, task_queue=fleet.queue)

    return lambda work, caps, budget=None: asyncio.run(asyncio.wait_for(run(work, caps, budget), 120))


def test_a_long_batch_starts_a_new_history_and_loses_no_job(run_batch, monkeypatch):
    monkeypatch.setattr(workflow, "LANES", 5)
    seen, histories = [], set()

    async def work(turn):
        seen.append(turn.number)
        histories.add(activity.info().workflow_run_id)
        if turn.number == 2:
            raise ApplicationError("No worker can do this one.", non_retryable=True)
        return TurnEnded(1, None)

    assert run_batch(work, [1] * 50, budget=45) == [2]
    assert sorted(seen) == list(range(1, 46))
    assert len(histories) > 1


def test_jobs_side_by_side_never_hold_more_than_the_budget(run_batch):
    held, most, spent = {}, [], []

    async def work(turn):
        held[turn.number] = turn.allowance
        most.append((sum(held.values()) + sum(spent), len(held)))
        await asyncio.sleep(0.5 if turn.number < 3 else 0)
        spent.append(min(3, held.pop(turn.number)))
        return TurnEnded(spent[-1], None)

    run_batch(work, [5] * 6, budget=13)
    assert spent == [3, 3, 3, 3]
    assert max(total for total, _ in most) <= 13
    assert max(width for _, width in most) == 2


def test_a_job_comes_back_after_its_limit_with_what_is_left_of_its_own_budget(run_batch):
    turns, lifts = [], time.time() + 2

    async def work(turn):
        turns.append((turn.allowance, time.time()))
        return TurnEnded(2, lifts if len(turns) == 1 else None)

    run_batch(work, [5], budget=6)
    assert [allowance for allowance, _ in turns] == [5, 5]
    assert turns[1][1] >= lifts
