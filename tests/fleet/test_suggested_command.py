"""The command that a batch's table suggests, on a real Temporal server."""

import re
import shlex
import subprocess

import pytest

from support.fleet import fleet_fixture, harness, servers_fixture

__all__ = ["fleet_fixture", "servers_fixture"]
pytestmark = pytest.mark.slow


def test_the_command_that_resumes_a_batch_keeps_its_queue_and_lease(fleet):
    job = {"repo": fleet.create_remote("shop", harness.PROJECT), "args": ["verify"]}
    file = fleet.write_batch("queued", [job], None)
    batch = fleet.gauntlet("submit", file, "--task-queue", "night shift", "--lease", "60")["batch"]
    cancel = [*harness.GAUNTLET, "submit", batch, "--cancel"]
    table = subprocess.run(cancel, env=fleet.environment("user"), capture_output=True, text=True).stdout
    _, *words = shlex.split(re.search(r"go on +(.*)", table)[1])
    assert words == ["submit", str(file), "--resume", "--lease", "60", "--task-queue", "night shift"]

    fleet.start_worker("night", "--task-queue", "night shift")
    ended = fleet.gauntlet(*words, "--wait", timeout=120)
    assert ended["status"] == "clean", ended["reason"]
