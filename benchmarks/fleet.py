"""The fleet under faults, with more workers, and at its limit: python benchmarks/fleet.py [trial | scaling | size]

The agents' answers are scripted. Temporal (`temporal` must be on PATH), git, the workers and the gates are real.
POSIX only, since it freezes processes.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import signal
import tempfile
import time
from pathlib import Path

import psutil
from fleet_harness import GAUNTLET, ROUNDS, Fleet, script, signal_all, until
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from gauntlet.fleet.messages import Batch, Turn, TurnEnded
from gauntlet.fleet.workflow import ACTIVITY, WORKFLOW, BatchWorkflow


def trial(folder, jobs=50, seconds=2, lease=10):
    with Fleet(folder) as fleet:
        file = fleet.batch("trial", fleet.quality_jobs("trial", jobs), script(seconds))
        for name in ("killed", "frozen", "steady"):
            fleet.start_worker(name)
        fleet.wait_for_workers()
        started = time.monotonic()
        fleet.gauntlet("submit", file, "--lease", lease)
        waiting = fleet.start("user", *GAUNTLET, "submit", file, "--wait")

        until(lambda: sum(fleet.log(name).count(": taken") for name in fleet.workers) >= jobs // 2, 3600)
        victims = ["frozen", "killed"]
        while victims:
            victims.remove(name := until(lambda: next(filter(fleet.is_midway, victims), None)))
            if name == "killed":
                fleet.workers[name].kill()
            else:
                signal_all(frozen := fleet.family(fleet.workers[name]), signal.SIGSTOP)

        fleet.end(fleet.server)
        time.sleep(2)
        fleet.start_server()

        # The job's process wakes alone at first: no heartbeat can warn it, and only the state remote can stop it.
        job = re.findall(r"job (\d+) try \d+: taken", fleet.log("frozen"))[-1]
        until(lambda: re.search(rf"job {job} try \d+: .*Resuming[\s\S]*answered in", fleet.log("steady")), 3600)
        signal_all(frozen[1:], signal.SIGCONT)
        until(lambda: frozen[1].status() == psutil.STATUS_ZOMBIE)
        frozen[0].resume()

        exit_code = waiting.wait()
        elapsed, rows = time.monotonic() - started, fleet.gauntlet("submit", file, "--wait")["jobs"]
        answered, repeated = fleet.calls("trial")
        return {
            "jobs": jobs,
            "clean": sum(row["status"] == "clean" for row in rows),
            "exit_code": exit_code,
            "jobs_resumed": sum(fleet.log(name).count("Resuming") for name in fleet.workers),
            "workers_fenced": sum(fleet.log(name).count("Another worker has this job") for name in fleet.workers),
            "calls_needed": jobs * len(ROUNDS),
            "calls_answered": answered,
            "journalled_calls_repeated": len(repeated),
            "delivered_once": sum(len(fleet.deliveries(f"trial-{row['job']}")) == 1 for row in rows),
            "seconds": round(elapsed),
        }


def scaling(folder, jobs=8, seconds=10):
    times = {}
    for count in (1, 4):
        with Fleet(Path(folder, str(count))) as fleet:
            file = fleet.batch("speed", fleet.quality_jobs("speed", jobs), script(seconds))
            for number in range(count):
                fleet.start_worker(f"worker-{number}")
            fleet.wait_for_workers()
            started = time.monotonic()
            ended = fleet.gauntlet("submit", file, "--wait")
            times[count] = time.monotonic() - started
            assert ended["status"] == "clean", ended
    figures = {"1_worker_seconds": times[1], "4_workers_seconds": times[4], "speed_up": times[1] / times[4]}
    return {"jobs": jobs, "seconds_per_call": seconds} | {name: round(value, 2) for name, value in figures.items()}


def size(folder, jobs=10_000, seconds=0):
    """The workflow alone, at the limit of a batch: the jobs do nothing."""
    turns, histories = [], set()

    @activity.defn(name=ACTIVITY)
    async def work(turn: Turn) -> TurnEnded:
        turns.append(turn.number)
        histories.add(activity.info().workflow_run_id)
        await asyncio.sleep(seconds)
        return TurnEnded(0, None)

    async def run(port):
        client = await Client.connect(f"127.0.0.1:{port}")
        batch = Batch("size", "state", 30, None, [(number, 100.0, 0.0) for number in range(1, jobs + 1)])
        async with Worker(client, task_queue="size", workflows=[BatchWorkflow], activities=[work]):
            await client.execute_workflow(WORKFLOW, batch, id="size", task_queue="size")
        return [await client.get_workflow_handle("size", run_id=each).describe() for each in histories]

    with Fleet(folder) as fleet:
        started = time.monotonic()
        lengths = [each.history_length for each in asyncio.run(run(fleet.port))]
    figures = {"jobs": jobs, "jobs_run": len(set(turns)), "histories": len(lengths), "most_events": max(lengths)}
    return figures | {"seconds": round(time.monotonic() - started)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["trial", "scaling", "size"], help="default: all")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--seconds", type=float, help="the scripted latency of each call")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the logs and remotes here")
    given = parser.parse_args()
    if not shutil.which("temporal"):
        parser.error("`temporal` is not on PATH. tests/install_tools.sh puts it in .tools/bin.")
    chosen = {name: value for name in ("jobs", "seconds") if (value := getattr(given, name)) is not None}
    with tempfile.TemporaryDirectory() as scratch:
        for part in (trial, scaling, size):
            if given.part in (None, part.__name__):
                figures = part(Path(given.keep or scratch, part.__name__).resolve(), **chosen)
                print(part.__name__, json.dumps(figures | {"load_average": round(os.getloadavg()[1], 1)}), flush=True)
