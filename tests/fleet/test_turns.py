"""A job is taken over from a point in its state's history, as if its worker had died there. No server is needed."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gauntlet.fleet.jobs import Job, Manifest
from gauntlet.fleet.state import StateRemote

from support import commit, git, loop, repository, write
from support.model_server import ModelServer, Reply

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
        script = ["--replay", str(loop.saved(folder, answers))] if answers else []
        job = Job(repo=str(self.origin) if files else None, args=[*args, *script])
        self.manifest = Manifest(name="", state=str(self.state), jobs=[job], files={})
        StateRemote(str(self.state), self.manifest.id, folder / "user").publish(self.manifest)
        self.ref = f"refs/gauntlet/{self.manifest.id}/job-00001"

    def take_turn(self, exit_code=0, allowance=None, **variables):
        """The job's standing, and the worker's log."""
        self.tries += 1
        home = Path(tempfile.mkdtemp(dir=self.folder))
        turn = {"batch": self.manifest.id, "state": str(self.state), "number": 1, "allowance": allowance}
        done = subprocess.run(
            [sys.executable, "-m", "gauntlet.cli.job_process"],
            input=json.dumps([turn, 0, self.tries]),
            cwd=home,
            env=os.environ | {"GAUNTLET_HOME": str(home / "home")} | variables,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == exit_code, done.stdout
        return None if exit_code else json.loads((home / "job.json").read_bytes()), done.stdout

    def rewind_to_before(self, kind):
        first = git(self.state, "log", "--reverse", "--format=%H", f'-S"kind":"{kind}"', self.ref).split()[0]
        git(self.state, "update-ref", self.ref, f"{first}^")


def test_a_job_is_delivered_once_whichever_side_of_the_push_it_changes_hands(tmp_path):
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

    # Now the push is all that is left to do, and another worker takes the job as soon as this one has claimed it.
    job.rewind_to_before("delivery")
    git(job.origin, "branch", "-D", first["branch"])
    successor = f"git -c user.name=B -c user.email=b@example.com commit-tree -p {job.ref} -m Claim {job.ref}^{{tree}}"
    write(job.state, {"hooks/post-receive": f"#!/bin/sh\ngit update-ref {job.ref} $({successor})\n"})
    (job.state / "hooks/post-receive").chmod(0o755)
    assert "Another worker has this job" in job.take_turn(exit_code=1)[1]
    assert git(job.origin, "branch", "--format=%(refname:short)") == "main"


def test_a_job_has_its_submodules(tmp_path):
    library = repository(tmp_path / "library", {"factor.txt": "2\n"})
    test = loop.unit_test("os.path.exists('lib/factor.txt'), True", module="os")
    job = OneJob(tmp_path, ["verify"], None, loop.PROJECT | {"tests/test_lib.py": test})
    git(tmp_path / "seed", "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    commit(tmp_path / "seed", {})
    git(tmp_path / "seed", "push", job.origin, "main")
    standing, log = job.take_turn(GIT_ALLOW_PROTOCOL="file")
    assert standing["status"] == "clean", log


def test_an_audit_changes_hands_though_line_endings_make_its_clone_dirty(tmp_path):
    job = OneJob(tmp_path, ["audit"], loop.script(), {"notes.txt": "One.\r\n"})
    write(tmp_path / "seed", {".gitattributes": "*.txt text\n"})
    git(tmp_path / "seed", "add", ".gitattributes")
    git(tmp_path / "seed", "commit", "--message", "Normalise", ".gitattributes")
    git(tmp_path / "seed", "push", job.origin, "main")
    first, _ = job.take_turn()
    job.rewind_to_before("call")
    second, log = job.take_turn()
    assert (second["status"], second["reason"], "Resuming" in log) == (first["status"], first["reason"], True)


def test_a_limit_that_has_passed_sets_no_timer_for_a_job_that_is_out_of_money(tmp_path):
    write(tmp_path, {"config.json": json.dumps({"profile": "api", "jobs": 1, "retry": {"first_wait_seconds": 0.01}})})
    args = ["quality", "--rounds=concurrency fault-tolerance", "--config", str(tmp_path / "config.json")]
    limited = Reply(status=429, error={"type": "rate_limit_error", "message": "Later."})
    with ModelServer([limited, Reply(answer={"summary": "Nothing to do."})]) as model:
        standing, log = OneJob(tmp_path, args, None, loop.PROJECT).take_turn(0, 0.04, **model.environment("openai"))
    assert (standing["status"], standing["paused_until"], len(model.asked)) == ("paused", None, 2), log
