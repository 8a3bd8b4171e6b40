"""A command that failed because the machine ran short has no result. Its words alone prove nothing."""

import resource
import subprocess
import sys

import pytest

from gauntlet.core.processes import diagnosis
from gauntlet.core.processes.caps import Resources
from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.processes.process import Completed

from support import write
from support.platforms import PYTHON, on_small_disk, program, put_on_path, run_in, sandbox, use_cgroups_in

FILL = "head -c 40000000 /dev/zero >file"

# Runs a command in a sandbox, and prints its exit code or the machine's fault.
RUN_IN_SANDBOX = """
import asyncio, pathlib, sys
from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings
folder = pathlib.Path(sys.argv[1])
box = Sandbox.create(SandboxSettings(enabled=True)).allowing(writable=[folder])
try:
    print("exit", asyncio.run(box.run(sys.argv[2], cwd=folder, timeout=20)).exit_code)
except MachineFault as fault:
    print("fault:", fault)
"""


def in_sandbox(folder, command):
    return [sys.executable, "-c", RUN_IN_SANDBOX, folder, command]


def under_ulimit(option, folder, command):
    return subprocess.check_output(["prlimit", option, *in_sandbox(folder, command)], text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "command"),
    [
        ("size=8m", FILL),
        ("size=8m", f"{FILL} 2>/dev/null"),
        ("size=8m", f"{FILL}; true"),
        ("size=8m", f"{FILL}; rm file; exit 1"),
        ("size=1g,nr_inodes=20", "touch $(seq 40)"),
    ],
    ids=["fails", "says nothing", "passes", "cleans up", "no inodes"],
)
def test_a_command_that_met_a_full_disk_has_no_result(tmp_path, options, command):
    ended = on_small_disk(tmp_path / "disk", options, *in_sandbox(tmp_path / "disk", command))
    assert ended.stdout.startswith("fault: Cannot write to "), ended
    assert "Make room there" in ended.stdout


@pytest.mark.slow
def test_an_ordinary_failure_on_a_small_disk_is_a_result(tmp_path):
    ended = on_small_disk(tmp_path / "disk", "size=8m", *in_sandbox(tmp_path / "disk", "exit 3"))
    assert ended.stdout == "exit 3\n", ended


@pytest.mark.parametrize(
    "words",
    [
        "OSError: [Errno 28] No space left on device",
        "OSError: [Errno 122] Disk quota exceeded",
        "OSError: [Errno 27] File too large",
        "MemoryError: Cannot allocate memory",
        "Could not reserve enough space for object heap",
        "OSError: [Errno 24] Too many open files",
        "fork: Resource temporarily unavailable",
        "bwrap: Creating new namespace failed",
    ],
)
def test_words_alone_are_no_fault_of_the_machine(tmp_path, words):
    done = run_in(sandbox().allowing(writable=[tmp_path]), f"echo '{words}'; exit 1", tmp_path)
    assert done.exit_code == 1


def test_a_command_that_kills_itself_is_no_fault_of_the_machine(tmp_path):
    assert run_in(sandbox(), "echo Killed; kill -9 $$", tmp_path).exit_code == 137


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "command", "remedy"),
    [
        ("--nofile=64", f"{PYTHON} -c \"[open('/dev/null') for _ in range(100)]\"", "ulimit -n"),
        ("--fsize=5000000", f"{PYTHON} -c \"open('file', 'wb').write(bytes(10**7))\"", "ulimit -f"),
        (
            "--data=200000000",
            f"{PYTHON} -c \"import time; a = b'x' * 10**8; time.sleep(0.3); b = a + a\"",
            "ulimit -d",
        ),
    ],
    ids=["open files", "file size", "memory"],
)
def test_a_low_ulimit_is_named(tmp_path, option, command, remedy):
    said = under_ulimit(option, tmp_path, command)
    assert said.startswith("fault: "), said
    assert remedy in said


@pytest.mark.slow
def test_a_low_soft_limit_on_open_files_is_lifted(tmp_path):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    command = f"{PYTHON} -c \"[open('/dev/null') for _ in range(300)]\""
    assert under_ulimit(f"--nofile=256:{hard}", tmp_path, command) == "exit 0\n"


@pytest.mark.parametrize(
    ("file", "counter", "cause"),
    [("memory.events", "oom_kill", "out of memory"), ("pids.events", "max", "more processes")],
)
def test_a_failure_during_which_the_kernel_stepped_in_has_no_result(tmp_path, monkeypatch, file, counter, cause):
    write(tmp_path, {"cgroup": "0::/\n", file: f"{counter} 7\n"})
    use_cgroups_in(tmp_path, monkeypatch)
    box = sandbox().allowing(writable=[tmp_path])
    assert run_in(box, "exit 1", tmp_path).exit_code == 1  # What the kernel did earlier does not count.
    with pytest.raises(MachineFault, match=cause):
        run_in(box, f"echo {counter} 8 >{file}; exit 1", tmp_path)


def test_the_default_memory_cap_of_a_small_machine_is_the_machines_fault(monkeypatch):
    monkeypatch.setattr(diagnosis, "default_memory_mb", lambda: 1500)
    caps = Resources(memory_mb=1500)
    done = Completed(137, "", 1, over_cap=caps.describe_excess("memory_mb"))
    with pytest.raises(MachineFault, match="most of what this machine has"):
        diagnosis.raise_if_machine_fault(done, [], diagnosis.KernelCounters.now(), caps)


def test_a_sandbox_that_no_longer_starts_gives_no_result(tmp_path, monkeypatch):
    box = sandbox()
    program(tmp_path / "bin/bwrap", "echo 'bwrap: Creating new namespace failed' >&2; exit 1")
    put_on_path(monkeypatch, tmp_path / "bin")
    with pytest.raises(MachineFault, match="does not start here"):
        run_in(box, "true", tmp_path)
