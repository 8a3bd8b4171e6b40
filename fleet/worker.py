"""A worker: takes turns from the task queue, and runs each as a child process that cannot outlive it."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from gauntlet.core.processes import process
from gauntlet.core.repo.worktrees import scratch_folder
from gauntlet.fleet.client import connect
from gauntlet.fleet.messages import Turn, TurnEnded
from gauntlet.fleet.state import JOB_STATE, JobState
from gauntlet.fleet.workflow import ACTIVITY, TURN_LIMIT, BatchWorkflow

BEAT_SECONDS = 2


async def serve(queue: str, slots: int, program: Sequence[str], say: Callable[[str], None]) -> None:
    """`program` reads a turn from stdin, and leaves the job's standing in its working folder."""

    @activity.defn(name=ACTIVITY)
    async def run_turn(turn: Turn) -> TurnEnded:
        info = activity.info()
        name = f"{turn.batch} job {turn.number} try {info.attempt}"
        order = json.dumps([asdict(turn), info.scheduled_time.timestamp(), info.attempt]).encode()
        beating = asyncio.create_task(_beat())
        say(f"{name}: taken")
        try:
            with scratch_folder() as folder:
                done = await process.run(
                    program,
                    cwd=folder,
                    env=os.environ,
                    timeout=TURN_LIMIT.total_seconds(),
                    stdin=order,
                    on_line=lambda line: say(f"{name}: {line}"),
                )
                if done.exit_code == 0:
                    standing = JobState.model_validate_json((folder / JOB_STATE).read_bytes())
                    say(f"{name}: {standing.status}. {standing.reason}")
                    return TurnEnded(standing.spent_usd, standing.paused_until)
            say(f"{name}: given up. {done.output}")
        except asyncio.CancelledError:
            say(f"{name}: stopped, since it was cancelled or given to another worker, or this one is closing.")
        finally:
            beating.cancel()
        # The cause could quote code, so it stays out of the history. The SDK logs no traceback for a benign error.
        raise ApplicationError("The worker's log says why this turn failed.", category=ApplicationErrorCategory.BENIGN)

    async with (
        connect() as client,
        Worker(
            client,
            task_queue=queue,
            workflows=[BatchWorkflow],
            activities=[run_turn],
            max_concurrent_activities=slots,
            # The answer to a heartbeat is how a job hears that it is cancelled.
            max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
        ),
    ):
        say(f"Taking jobs from the queue {queue}, {slots} at a time.")
        await asyncio.Future()


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(BEAT_SECONDS / 2)
