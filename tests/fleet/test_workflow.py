"""The batch workflow on a real server, with an activity that stands in for the jobs."""

import asyncio
import time

import pytest
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Replayer, Worker

from gauntlet.fleet import workflow
from gauntlet.fleet.messages import Batch, Turn, TurnEnded

from support.fleet import fleet_fixture, servers_fixture

__all__ = ["fleet_fixture", "servers_fixture"]
pytestmark = pytest.mark.slow


@pytest.fixture
def run_batch(fleet):
    async def run(work, caps, budget, spent):
        @activity.defn(name=workflow.ACTIVITY)
        async def turn(turn: Turn) -> TurnEnded:
            return await work(turn)

        client = await Client.connect(f"127.0.0.1:{fleet.port}")
        waiting = [(number, cap, spent.get(number, 0)) for number, cap in enumerate(caps, 1)]
        batch, workflows = Batch(fleet.queue, "state", 30, budget, waiting), [workflow.BatchWorkflow]
        async with Worker(client, task_queue=fleet.queue, workflows=workflows, activities=[turn]):
            handle = await client.start_workflow(workflow.WORKFLOW, batch, id=batch.id, task_queue=fleet.queue)
            lost = await handle.result()
        # Any worker may take the workflow over, and must decide the same from its history.
        await Replayer(workflows=workflows).replay_workflow(await handle.fetch_history())
        return lost

    return lambda work, caps, budget, spent={}: asyncio.run(asyncio.wait_for(run(work, caps, budget, spent), 120))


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


def test_a_job_keeps_its_money_while_it_waits_out_a_limit(run_batch):
    turns, lifts = [], time.time() + 2

    async def work(turn):
        turns.append((turn.number, turn.allowance, time.time() >= lifts))
        return TurnEnded(2, lifts) if len(turns) == 1 else TurnEnded(turn.allowance, None)

    run_batch(work, [5, 5], budget=6)
    assert [turn[:2] for turn in turns] == [(1, 5), (1, 5)]
    assert turns[1][2]


def test_a_job_that_is_limited_again_and_again_moves_to_a_new_history(run_batch):
    histories, turns = set(), []

    async def work(turn):
        histories.add(activity.info().workflow_run_id)
        turns.append((turn.number, turn.allowance))
        return TurnEnded(1, time.time() if len(histories) == 1 else None)

    run_batch(work, [2] * 8, budget=16)
    assert sorted(turns[-8:]) == [(number, 2) for number in range(1, 9)]


@pytest.mark.parametrize("budget", [None, 9])
def test_a_resumed_job_gets_the_rest_of_its_own_budget(run_batch, budget):
    allowances = {}

    async def work(turn):
        allowances[turn.number] = turn.allowance
        return TurnEnded(1, None)

    # The first job's $9 makes the second wait for it, and 1 - 0.7 is a hair over 0.3.
    run_batch(work, [9, 1], budget, spent={2: 0.7})
    assert allowances == {1: 9, 2: 1}
