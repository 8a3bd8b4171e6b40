"""Runs and times the commands that speed.py compares."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import uv

GAUNTLET = [sys.executable, "-m", "gauntlet.cli"]


@dataclass
class Timed:
    seconds: float
    megabytes: float
    result: dict

    @property
    def calls(self):
        return json.loads(Path(self.result["receipt"]).read_bytes())["calls"]


class Harness:
    def __init__(self, folder):
        self.folder = folder
        self.env = os.environ | {"GAUNTLET_HOME": str(folder / "home")}
        self.count = 0

    def gauntlet(self, *args, script=None, expect="clean"):
        if script:
            (self.folder / "script.json").write_text(json.dumps(script))
        command = [*GAUNTLET, *map(str, args), *(["--replay", "script.json"] if script else []), "--json"]
        started = time.perf_counter()
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=log)
            result = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        if result["status"] != expect:
            sys.exit(f"{args} ended {result['status']}: {result['reason']}\n{(self.folder / 'log').read_text()}")
        return Timed(time.perf_counter() - started, usage.ru_maxrss / 1024, result)

    def repository(self, files=None, source=None):
        """Each has a tree of its own, so that no verdict is cached from an earlier measurement."""
        self.count += 1
        path = self.folder / f"repository{self.count}"
        if source:
            subprocess.run(["git", "clone", "--quiet", source, path], check=True)
        for name, text in ((files or {}) | {"tests/stamp.txt": str(time.time())}).items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(text)
        for words in ("init", "add --all", "-c user.name=b -c user.email=b@example.com commit -m Start"):
            subprocess.run(["git", *words.split()], cwd=path, check=True, capture_output=True)
        return path

    def build(self, script):
        script["coder:T1"][0]["files"]["tests/stamp.txt"] = str(time.time())
        return self.gauntlet("Add numbers up.", script=script)

    def plain_suite(self, path, install=False):
        """Seconds for the project's tests alone, in a copy with an environment of its own."""
        copy = shutil.copytree(path, self.folder / f"plain{time.time_ns()}")
        for words in ("venv", "pip install --compile-bytecode pytest" + " --editable ." * install):
            subprocess.run([uv.find_uv_bin(), "--quiet", *words.split()], cwd=copy, check=True)
        times = []
        for _ in range(3):
            started = time.perf_counter()
            subprocess.run([copy / ".venv/bin/python", "-m", "pytest", "-q"], cwd=copy, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        return min(times)
