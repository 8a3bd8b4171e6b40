"""The fleet under faults, with more workers, and at its limit: python benchmarks/fleet.py [trial | scaling | size]

The agents' answers are scripted. Temporal (`temporal` must be on PATH), git, the workers and the gates are real.
POSIX only, since it freezes processes.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from gauntlet.fleet.messages import Batch, Turn, TurnEnded
from gauntlet.fleet.workflow import ACTIVITY, WORKFLOW, BatchWorkflow

GAUNTLET = [sys.executable, "-m", "gauntlet.cli"]
ROUNDS = ("dead-code", "simplify", "refactor")
PROJECT = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "import unittest\n\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
}
SETTINGS = {
    "jobs": 1,
    "verify": {"test_command": "python -m unittest", "breakages": 1},
    "quality": {"review": False, "overrides": {name: {"analyzers": [], "gate": "none"} for name in ROUNDS}},
}


def git(folder, *args):
    command = ["git", "-c", "user.name=Trial", "-c", "user.email=trial@example.com", *map(str, args)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {condition}")
        time.sleep(0.05)
    return value


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def signal_all(processes, number):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.send_signal(number)


def script(seconds, rounds=ROUNDS, cost=0.1):
    return {
        f"round:{name}": [
            {"seconds": seconds, "cost_usd": cost, "files": {f"{name}.md": "Notes.\n"}, "answer": {"summary": name}}
        ]
        for name in rounds
    }


class Fleet(contextlib.ExitStack):
    """A Temporal server, a git server and workers on loopback, each a process with a home of its own."""

    def __init__(self, folder, *server_options):
        super().__init__()
        self.folder, self.remotes = Path(folder), Path(folder, "remotes")
        self.remotes.mkdir(parents=True)
        self.port, self.git_port, self.server_options = free_port(), free_port(), server_options
        self.queue, self.workers = "gauntlet", {}

    def __enter__(self):
        options = [f"--base-path={self.remotes}", "--export-all", "--enable=receive-pack", "--max-connections=0"]
        self.start("git", "git", "daemon", "--listen=127.0.0.1", f"--port={self.git_port}", *options)
        self.start_server()
        return self

    def environment(self, name):
        """No key or login of whoever runs this."""
        (home := self.folder / name).mkdir(exist_ok=True)
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "GAUNTLET_HOME": str(home / "gauntlet"),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{self.port}",
            "TEMPORAL_TASK_QUEUE": self.queue,
        }

    def start(self, name, *command, **variables):
        with (self.folder / f"{name}.log").open("ab") as log:
            env = self.environment(name) | variables
            process = psutil.Popen(command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.callback(self.end, process)
        return process

    def end(self, process):
        signal_all(self.family(process), signal.SIGKILL)
        process.wait()

    def family(self, process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return [process, *process.children(recursive=True)]
        return []

    def start_server(self):
        where = ["--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"]
        self.server = self.start(
            "server", "temporal", "server", "start-dev", "--headless", *where, *self.server_options
        )
        until(lambda: listens(self.port) and listens(self.git_port), 60)

    def start_worker(self, name, *options, **variables):
        self.workers[name] = self.start(name, *GAUNTLET, "worker", *options, **variables)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(encoding="utf-8")

    def remote(self, name, files=None):
        """A bare repository that logs every move of a ref."""
        bare = self.remotes / f"{name}.git"
        git(self.folder, "init", "--bare", "--initial-branch=main", bare)
        git(bare, "config", "core.logAllRefUpdates", "always")
        with tempfile.TemporaryDirectory() as tree:
            for path, text in (files or {}).items():
                Path(tree, path).parent.mkdir(exist_ok=True)
                Path(tree, path).write_text(text, encoding="utf-8")
            for command in (("add", "--all"), ("commit", "--message", f"Start {name}")) if files else ():
                git(tree, f"--git-dir={bare}", f"--work-tree={tree}", *command)
        return f"git://127.0.0.1:{self.git_port}/{name}.git"

    def batch(self, name, jobs, answers, settings=SETTINGS, **keys):
        """Writes a jobs file whose jobs run from this script."""
        (self.folder / f"{name}.replay.json").write_text(json.dumps(answers), encoding="utf-8")
        (self.folder / f"{name}.config.json").write_text(json.dumps(settings), encoding="utf-8")
        shared = ["--config", f"{name}.config.json", *(["--replay", f"{name}.replay.json"] if answers else [])]
        jobs = [job | {"args": [*job["args"], *shared]} for job in jobs]
        file = self.folder / f"{name}.yaml"
        file.write_text(json.dumps({"state": self.remote(f"{name}-state"), "jobs": jobs, **keys}), encoding="utf-8")
        return file

    def quality_jobs(self, name, count, rounds=ROUNDS, flags=("--push",)):
        args = ["quality", "--rounds", " ".join(rounds), *flags]
        return [{"repo": self.remote(f"{name}-{number}", PROJECT), "args": args} for number in range(1, count + 1)]

    def gauntlet(self, *args, timeout=3600):
        command, env = [*GAUNTLET, *map(str, args), "--json"], self.environment("user")
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=timeout)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def deliveries(self, name):
        """Every move of a branch other than main."""
        logs = (self.remotes / f"{name}.git/logs/refs/heads").rglob("*")
        return [line for log in logs if log.is_file() and log.name != "main" for line in log.read_text().splitlines()]

    def wait_for_workers(self):
        until(lambda: all("Taking jobs" in self.log(name) for name in self.workers))

    def is_midway(self, worker):
        """It has a job with a call answered, and is making another."""
        turn = self.log(worker).rpartition(": taken")[2]
        return len(re.findall(r"round:\S+ +asking", turn)) > turn.count("answered in") > 0

    def calls(self, name):
        """Calls that were answered, by the workers' logs; and those that the state remote had when that try began."""
        answered = defaultdict(list)
        for line in "".join(map(self.log, self.workers)).splitlines():
            if found := re.match(r"(\S+) job (\d+) try (\d+): .* (\S+) +answered in", line):
                answered[found[1], int(found[2]), int(found[3])].append(found[4])
        state, repeated = self.remotes / f"{name}-state.git", []
        for (batch, job, attempt), steps in answered.items():
            commits = git(state, "rev-list", "--reverse", f"refs/gauntlet/{batch}/job-{job:05}").split()
            claim = next(c for c in commits if json.loads(git(state, "show", f"{c}:job.json"))["turn"][1] == attempt)
            had = git(state, "show", f"{claim}:journal.jsonl") if git(state, "ls-tree", claim, "journal.jsonl") else ""
            repeated += [step for step in steps if f'"kind":"call","key":"{step}#' in had]
        return sum(map(len, answered.values())), repeated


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
