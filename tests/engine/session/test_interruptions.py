"""A session that is interrupted, killed or out of disk loses nothing and leaves nothing behind."""

import contextlib
import json
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from support import gauntlet
from support.isolation import isolated_folder
from support.live_build import build_command, journal_of, start_build
from support.loop import (
    APPROVE,
    PROJECT,
    build_in_process,
    edits,
    resume,
    saved,
    script,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def interrupted(request, tmp_path_factory):
    """A build that gets a signal while it waits for QA, and what other commands say before and after that."""
    slow_qa = script(qa=[APPROVE | {"seconds": 600}])
    run = SimpleNamespace()
    with isolated_folder(tmp_path_factory) as folder:
        with start_build(folder, slow_qa, until=" qa ") as run.process:
            try:
                run.second_session = resume(folder)
                run.status_while_live = gauntlet("status", cwd=folder)
            finally:
                run.process.send_signal(request.param)
            run.printed = json.loads(run.process.stdout.read())
        run.status_afterwards = gauntlet("status", "workspace/calc", cwd=folder)
        run.resumed = resume(folder, "--replay", saved(folder, script()))
    return run


def test_a_second_session_is_refused_while_one_is_live(interrupted):
    refused = interrupted.second_session
    assert refused.code == 2, refused["reason"]
    assert f"process {interrupted.process.pid}" in refused["reason"]


def test_status_shows_a_working_run_as_live(interrupted):
    assert interrupted.status_while_live["runs"][0]["live"]


def test_a_signal_pauses_the_run(interrupted):
    assert interrupted.printed["status"] == "paused", interrupted.printed["reason"]
    assert interrupted.process.returncode == 130


def test_status_says_how_to_resume_an_interrupted_run(interrupted):
    status = interrupted.status_afterwards
    assert status.code == 4, status["reason"]
    assert status["live"] is False
    assert status["next_step"] == "gauntlet --resume workspace/calc"


def test_an_interrupted_run_resumes_and_repeats_no_finished_call(interrupted):
    assert interrupted.resumed["status"] == "clean", interrupted.resumed["reason"]
    assert interrupted.resumed["calls"] == 6


def descendants_once_tests_run(process):
    """Wait until the build has started unittest, and return all the processes under it."""
    parent = psutil.Process(process.pid)
    while True:
        descendants = parent.children(recursive=True)
        for child in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                if "unittest" in " ".join(child.cmdline()):
                    return descendants
        time.sleep(0.1)


def test_no_process_or_worktree_outlives_a_run_that_is_killed(tmp_path, monkeypatch):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    hanging = PROJECT | {"tests/test_hang.py": "import time\n\ntime.sleep(600)\n"}

    with start_build(tmp_path, script(coder=[edits(hanging)]), until="unittest") as process:
        descendants = descendants_once_tests_run(process)
        process.kill()

    _, alive = psutil.wait_procs(descendants, timeout=20)
    assert [child for child in alive if child.status() != "zombie"] == []

    # The worktrees stay until the next command clears them.
    assert list(scratch.glob("gauntlet-work-*")) != []
    gauntlet("verify", tmp_path / "workspace/calc", cwd=tmp_path)
    assert list(scratch.glob("gauntlet-work-*")) == []


def test_a_full_disk_and_the_torn_line_that_it_leaves_lose_nothing(tmp_path):
    undisturbed = build_in_process(tmp_path, script())
    journal_size = Path(undisturbed.file).with_name("journal.jsonl").stat().st_size
    command = ["prlimit", f"--fsize={journal_size - 3000}", *build_command(tmp_path, script())]

    full = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert full.returncode == 2, full.stderr
    assert "File too large" in json.loads(full.stdout)["reason"]
    assert not journal_of(tmp_path).read_bytes().endswith(b"\n")

    resumed = resume(tmp_path)

    assert resumed["status"] == "clean", resumed["reason"]
    assert resumed["tree"] == undisturbed.tree
    assert resumed["calls"] == 6
