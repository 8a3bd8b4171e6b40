"""A whole fleet on loopback, for the fleet's benchmark and its tests."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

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
