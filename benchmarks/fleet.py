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
from fleet_harness import GAUNTLET, ROUNDS, Fleet, process_tree, rounds_script, signal_all, wait_until
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from gauntlet.fleet.messages import Batch, Turn, TurnEnded
from gauntlet.fleet.workflow import ACTIVITY, WORKFLOW, BatchWorkflow

PATIENCE_SECONDS = 3600


def trial(folder, jobs=50, seconds=2, lease=10):
    """Run a batch while workers and the server fail, and count what was lost or done twice."""
    with Fleet(folder) as fleet:
        file = fleet.write_batch("trial", fleet.quality_jobs("trial", jobs), rounds_script(seconds))
        for name in ("killed", "frozen", "steady"):
            fleet.start_worker(name)
        fleet.wait_for_workers()
        started = time.monotonic()
        fleet.gauntlet("submit", file, "--lease", lease)
        waiting = fleet.start("user", *GAUNTLET, "submit", file, "--wait")

        wait_until(lambda: fleet.count_in_logs(": taken") >= jobs // 2, PATIENCE_SECONDS)
        frozen = kill_one_and_freeze_one(fleet)
        restart_server(fleet)
        wake_once_superseded(fleet, frozen)

        exit_code = waiting.wait()
        elapsed = time.monotonic() - started
        rows = fleet.gauntlet("submit", file, "--wait")["jobs"]
        deliveries = [len(fleet.deliveries(f"trial-{row['job']}")) for row in rows]
        return {
            "jobs": jobs,
            "clean": [row["status"] for row in rows].count("clean"),
            "exit_code": exit_code,
            "jobs_resumed": fleet.count_in_logs("Resuming"),
            "workers_fenced": fleet.count_in_logs("Another worker has this job"),
            "calls_needed": jobs * len(ROUNDS),
            "calls_answered": fleet.count_answered_calls(),
            "journalled_calls_repeated": len(fleet.repeated_calls("trial")),
            "delivered_once": deliveries.count(1),
            "seconds": round(elapsed),
        }


def kill_one_and_freeze_one(fleet):
    """Stop two workers, each in the middle of a call. Return the frozen one's processes, the worker's own first."""
    victims = ["frozen", "killed"]
    while victims:
        name = wait_until(lambda: next(filter(fleet.is_midway, victims), None))
        victims.remove(name)
        if name == "killed":
            fleet.workers[name].kill()
        else:
            frozen = process_tree(fleet.workers[name])
            signal_all(frozen, signal.SIGSTOP)
    return frozen


def restart_server(fleet):
    fleet.kill(fleet.server)
    time.sleep(2)
    fleet.start_server()


def wake_once_superseded(fleet, frozen):
    """Wake the frozen worker after the steady one has taken over its job."""
    job = re.findall(r"job (\d+) try \d+: taken", fleet.log("frozen"))[-1]
    taken_over = re.compile(rf"job {job} try \d+: .*Resuming[\s\S]*answered in")
    wait_until(lambda: taken_over.search(fleet.log("steady")), PATIENCE_SECONDS)
    # The job's process wakes alone at first: no heartbeat can warn it, and only the state remote can stop it.
    worker, *children = frozen
    signal_all(children, signal.SIGCONT)
    wait_until(lambda: children[0].status() == psutil.STATUS_ZOMBIE)
    worker.resume()


def scaling(folder, jobs=8, seconds=10):
    """Time the same batch on one worker and on four."""
    one_worker = time_batch(folder, 1, jobs, seconds)
    four_workers = time_batch(folder, 4, jobs, seconds)
    return {
        "jobs": jobs,
        "seconds_per_call": seconds,
        "1_worker_seconds": round(one_worker, 2),
        "4_workers_seconds": round(four_workers, 2),
        "speed_up": round(one_worker / four_workers, 2),
    }


def time_batch(folder, workers, jobs, seconds):
    with Fleet(Path(folder, str(workers))) as fleet:
        file = fleet.write_batch("speed", fleet.quality_jobs("speed", jobs), rounds_script(seconds))
        for number in range(workers):
            fleet.start_worker(f"worker-{number}")
        fleet.wait_for_workers()
        started = time.monotonic()
        ended = fleet.gauntlet("submit", file, "--wait")
        assert ended["status"] == "clean", ended
        return time.monotonic() - started


def size(folder, jobs=10_000, seconds=0):
    """Run the workflow alone at the limit of a batch, with jobs that do nothing."""
    with Fleet(folder) as fleet:
        started = time.monotonic()
        jobs_run, history_lengths = asyncio.run(run_idle_batch(fleet.port, jobs, seconds))
    return {
        "jobs": jobs,
        "jobs_run": jobs_run,
        "histories": len(history_lengths),
        "most_events": max(history_lengths),
        "seconds": round(time.monotonic() - started),
    }


async def run_idle_batch(port, jobs, seconds):
    """Return how many of the jobs were run, and the number of events in each of the workflow's histories."""
    numbers = set()
    run_ids = set()

    @activity.defn(name=ACTIVITY)
    async def idle(turn: Turn) -> TurnEnded:
        numbers.add(turn.number)
        run_ids.add(activity.info().workflow_run_id)
        await asyncio.sleep(seconds)
        return TurnEnded(0, None)

    client = await Client.connect(f"127.0.0.1:{port}")
    waiting = [(number, 100.0, 0.0) for number in range(1, jobs + 1)]
    batch = Batch("size", "state", lease_seconds=30, left_usd=None, waiting=waiting)
    async with Worker(client, task_queue="size", workflows=[BatchWorkflow], activities=[idle]):
        await client.execute_workflow(WORKFLOW, batch, id="size", task_queue="size")

    history_lengths = []
    for run_id in run_ids:
        description = await client.get_workflow_handle("size", run_id=run_id).describe()
        history_lengths.append(description.history_length)
    return len(numbers), history_lengths


PARTS = {"trial": trial, "scaling": scaling, "size": size}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--seconds", type=float, help="the scripted latency of each call")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the logs and remotes here")
    args = parser.parse_args()
    if not shutil.which("temporal"):
        parser.error("`temporal` is not on PATH. tests/install_tools.sh puts it in .tools/bin.")

    sizes = {"jobs": args.jobs, "seconds": args.seconds}
    given_sizes = {name: value for name, value in sizes.items() if value is not None}
    names = [args.part] if args.part else PARTS
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            figures = PARTS[name](Path(args.keep or scratch, name).resolve(), **given_sizes)
            figures["load_average"] = round(os.getloadavg()[1], 1)
            print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
