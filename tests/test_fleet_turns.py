"""A job is taken over from a point in its state's history, as if its worker had died there. No server is needed."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import loop_support as loop
import pytest
from support import git, repository

from gauntlet.fleet.jobs import Job, Manifest
from gauntlet.fleet.state import State

pytestmark = pytest.mark.slow


class OneJob:
    def __init__(self, folder, args, answers, files=None):
        self.folder, self.state, self.origin, self.tries = folder, folder / "state.git", folder / "origin.git", 0
        git(folder, "init", "--bare", self.state)
        if files:
            git(
                folder,
                "clone",
                "--bare",
                "--config=core.logAllRefUpdates=always",
                repository(folder / "seed", files),
                self.origin,
            )
        job = Job(repo=str(self.origin) if files else None, args=[*args, "--replay", str(loop.saved(folder, answers))])
        self.manifest = Manifest(name="", state=str(self.state), jobs=[job], files={})
        State(str(self.state), self.manifest.id, folder / "user").publish(self.manifest)
        self.ref = f"refs/gauntlet/{self.manifest.id}/job-00001"

    def take_turn(self):
        """The job's standing, and the worker's log."""
        self.tries += 1
        home = Path(tempfile.mkdtemp(dir=self.folder))
        turn = {"batch": self.manifest.id, "state": str(self.state), "number": 1, "allowance": None}
        done = subprocess.run(
            [sys.executable, "-m", "gauntlet.cli.fleet"],
            input=json.dumps([turn, 0, self.tries]),
            cwd=home,
            env=os.environ | {"GAUNTLET_HOME": str(home / "home")},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        return json.loads((home / "job.json").read_bytes()), done.stdout

    def rewind_to_before(self, kind):
        first = git(self.state, "log", "--reverse", "--format=%H", f'-S"kind":"{kind}"', self.ref).split()[0]
        git(self.state, "update-ref", self.ref, f"{first}^")


def test_a_worker_that_died_just_after_its_push_is_not_followed_by_a_second_one(tmp_path):
    answers = {"round": [loop.edits({"NOTES.md": "Notes.\n"})], "reviewer": [loop.APPROVE]}
    job = OneJob(tmp_path, ["quality", "--rounds=concurrency", "--note=Be brief.", "--push"], answers, loop.PROJECT)
    first, _ = job.take_turn()
    job.rewind_to_before("delivery")
    second, log = job.take_turn()
    assert (second["status"], second["branch"], second["commit"]) == ("clean", first["branch"], first["commit"])
    assert "Resuming" in log
    assert "asking" not in log
    assert git(job.origin, "reflog", "--format=%H", first["branch"]) == first["commit"]
    assert job.take_turn() == (second, "")
