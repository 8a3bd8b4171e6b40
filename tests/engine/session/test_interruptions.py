import json
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from support import GAUNTLET, gauntlet
from support.loop import (
    APPROVE,
    PROJECT,
    build_in_process,
    edits,
    resume,
    saved,
    script,
)


def journal_of(folder):
    return next(Path(folder).glob("workspace/calc/.git/gauntlet/runs/*/journal.jsonl"))


def start_and_wait_for(folder, answers, text):
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--json", "--replay", saved(folder, answers)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(text in line for line in process.stderr)
    return process


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_run_is_refused_and_an_interrupted_one_goes_on(tmp_path, number):
    with start_and_wait_for(tmp_path, script(qa=[APPROVE | {"seconds": 600}]), " qa ") as process:
        refused = resume(tmp_path)
        assert (refused.code, f"process {process.pid}" in refused["reason"]) == (2, True)
        assert gauntlet("status", cwd=tmp_path)["runs"][0]["live"]
        process.send_signal(number)
        assert (json.loads(process.stdout.read())["status"], process.wait()) == ("paused", 130)
    status = gauntlet("status", "workspace/calc", cwd=tmp_path)
    assert (status.code, status["live"], status["next_step"]) == (4, False, "gauntlet --resume workspace/calc")
    ended = resume(tmp_path, "--replay", saved(tmp_path, script()))
    assert (ended["status"], ended["calls"]) == ("clean", 6)


@pytest.mark.slow
def test_no_process_or_worktree_outlives_a_run_that_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "tmp"))
    scratch.mkdir()
    hanging = PROJECT | {"tests/test_hang.py": "import time\n\ntime.sleep(600)\n"}
    with start_and_wait_for(tmp_path, script(coder=[edits(hanging)]), "unittest") as process:
        while not any(
            "unittest" in " ".join(c.cmdline()) for c in psutil.Process(process.pid).children(True) if c.is_running()
        ):
            time.sleep(0.1)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert [child for child in psutil.wait_procs(children, timeout=20)[1] if child.status() != "zombie"] == []
    assert list(scratch.glob("gauntlet-work-*"))
    gauntlet("verify", tmp_path / "workspace/calc", cwd=tmp_path)
    assert not list(scratch.glob("gauntlet-work-*"))


@pytest.mark.slow
def test_a_full_disk_and_the_torn_line_that_it_leaves_lose_nothing(tmp_path):
    expected = build_in_process(tmp_path, script())
    size = Path(expected.file).with_name("journal.jsonl").stat().st_size
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--json", "--replay", saved(tmp_path, script())]
    full = subprocess.run(["prlimit", f"--fsize={size - 3000}", *command], cwd=tmp_path, capture_output=True, text=True)
    assert (full.returncode, "File too large" in json.loads(full.stdout)["reason"]) == (2, True), full.stderr
    assert not journal_of(tmp_path).read_bytes().endswith(b"\n")
    ended = resume(tmp_path)
    assert (ended["status"], ended["tree"], ended["calls"]) == ("clean", expected.tree, 6)
