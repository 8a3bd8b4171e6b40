"""A fault of the machine is an error, and never a verdict. The disks that fill here are small and private."""

import os
import resource
import subprocess
import sys

import pytest

from gauntlet.core.processes import cgroups, diagnosis
from gauntlet.core.processes.caps import Resources
from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.processes.process import Completed

from support import GAUNTLET, Ended, gauntlet, repository, write
from support.loop import ACCEPTANCE_TEST, PROJECT, edits, saved, says, script
from support.platforms import PYTHON, program, run_in, sandbox
from support.verifier import FEES, PYTEST, TESTS, UNITTEST, case

ONE_COMMAND = """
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
ANALYZE = """
import asyncio, pathlib
from gauntlet.checks.scanners.analyzers import analyze
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.config import load_settings
from gauntlet.engine.verify_only import workbench

async def main(checkout):
    with workbench(checkout, load_settings()) as (worktrees, sandbox):
        async with worktrees.open(checkout.resolve("HEAD")) as worktree:
            print(await analyze(["vulture"], worktree, sandbox))

asyncio.run(main(Checkout.find(pathlib.Path.cwd())))
"""
WRITES_MUCH = case("import calc\nopen('big', 'wb').write(bytes(20_000_000))\nself.assertEqual(calc.double(4), 8)")
FILL = "head -c 40000000 /dev/zero >file"


def on_small_disk(folder, options, *command, cwd=None, variable=None):
    """Run a command that alone sees a tmpfs at `folder`, with `variable` set to that folder."""
    folder.mkdir(exist_ok=True)
    mounting = ["sh", "-c", 'mount -t tmpfs -o "$1" none "$2" && shift 2 && exec "$@"', "sh", options, folder]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", *mounting, *command],
        cwd=cwd,
        env=os.environ | ({variable: str(folder)} if variable else {}),
        capture_output=True,
        text=True,
    )
    return Ended(done.returncode, done.stdout, done.stderr)


def one_command(folder, command):
    return [sys.executable, "-c", ONE_COMMAND, folder, command]


def under_ulimit(option, folder, command):
    return subprocess.check_output(["prlimit", option, *one_command(folder, command)], text=True)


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
    ended = on_small_disk(tmp_path / "disk", options, *one_command(tmp_path / "disk", command))
    assert ended.stdout.startswith("fault: Cannot write to "), ended
    assert "Make room there" in ended.stdout


@pytest.mark.slow
def test_an_ordinary_failure_on_a_small_disk_is_a_result(tmp_path):
    ended = on_small_disk(tmp_path / "disk", "size=8m", *one_command(tmp_path / "disk", "exit 3"))
    assert ended.stdout == "exit 3\n"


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
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    command = f"{PYTHON} -c \"[open('/dev/null') for _ in range(300)]\""
    assert under_ulimit(f"--nofile=256:{hard}", tmp_path, command) == "exit 0\n"


@pytest.mark.slow
def test_a_command_that_gauntlet_has_no_files_left_to_start_has_no_result(tmp_path):
    code = """
import asyncio, os, pathlib, resource
from gauntlet.core.processes import process

async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 3, 100))
    await process.run("true", cwd=pathlib.Path.cwd(), env={}, timeout=20)

asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "MachineFault: This machine ran short: Too many open files" in done.stderr


@pytest.mark.parametrize(
    ("file", "counter", "cause"),
    [("memory.events", "oom_kill", "out of memory"), ("pids.events", "max", "more processes")],
)
def test_a_failure_during_which_the_kernel_stepped_in_has_no_result(tmp_path, monkeypatch, file, counter, cause):
    write(tmp_path, {"cgroup": "0::/\n", file: f"{counter} 7\n"})
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(cgroups, "_files", cgroups._files.__wrapped__)
    box = sandbox().allowing(writable=[tmp_path])
    assert run_in(box, "exit 1", tmp_path).exit_code == 1
    with pytest.raises(MachineFault, match=cause):
        run_in(box, f"echo {counter} 8 >{file}; exit 1", tmp_path)


def test_the_default_memory_cap_of_a_small_machine_is_the_machines_fault(monkeypatch):
    monkeypatch.setattr(diagnosis, "default_memory_mb", lambda: 1500)
    caps = Resources(memory_mb=1500)
    done = Completed(137, "", 1, over_cap=caps.describe_excess("memory_mb"))
    with pytest.raises(MachineFault, match="most of what this machine has"):
        diagnosis.check(done, [], diagnosis.Counters.now(), caps)


def test_a_sandbox_that_no_longer_starts_gives_no_result(tmp_path, monkeypatch):
    box = sandbox()
    program(tmp_path / "bin/bwrap", "echo 'bwrap: Creating new namespace failed' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    with pytest.raises(MachineFault, match="does not start here"):
        run_in(box, "true", tmp_path)


@pytest.mark.slow
def test_a_full_cache_buys_no_fix_and_the_run_resumes_with_room(tmp_path):
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--replay", saved(tmp_path, script()), "--json"]
    ended = on_small_disk(tmp_path / "cache", "size=20k", *command, cwd=tmp_path, variable="GAUNTLET_CACHE")
    assert ended["status"] == "error"
    assert "GAUNTLET_CACHE" in ended["reason"]
    resumed = gauntlet("--resume", "workspace/calc", cwd=tmp_path)
    assert resumed["status"] == "clean", resumed["reason"]
    assert "bug_fixer" not in [call["step"]["role"] for call in resumed.receipt["calls"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "roles",
    [
        {"coder": [edits(PROJECT | {"tests/test_big.py": WRITES_MUCH})]},
        {"tester__acceptance": [says(tests=[ACCEPTANCE_TEST | {"content": WRITES_MUCH}])]},
    ],
    ids=["author's test", "reviewer's test"],
)
def test_a_full_worktree_buys_no_call_and_the_run_resumes_with_room(tmp_path, roles):
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--replay", saved(tmp_path, script(**roles)), "--json"]
    ended = on_small_disk(tmp_path / "temporary", "size=10m", *command, cwd=tmp_path, variable="TMPDIR")
    assert ended["status"] == "error"
    resumed = gauntlet("--resume", "workspace/calc", cwd=tmp_path)
    assert resumed["status"] == "clean", resumed["reason"]
    assert {call["step"]["attempt"] for call in resumed.receipt["calls"]} == {1}
    assert "bug_fixer" not in [call["step"]["role"] for call in resumed.receipt["calls"]]


@pytest.mark.slow
def test_an_install_that_fills_the_cache_is_an_error(tmp_path):
    repo = repository(tmp_path / "repo", PYTEST)
    ended = on_small_disk(
        tmp_path / "cache", "size=4m", GAUNTLET, "verify", "--json", cwd=repo, variable="GAUNTLET_CACHE"
    )
    assert ended["status"] == "error"
    assert "GAUNTLET_CACHE" in ended["reason"]


@pytest.mark.slow
def test_an_analyzer_that_meets_a_full_cache_is_an_error_and_not_a_note(tmp_path):
    repo = repository(tmp_path / "repo", UNITTEST)
    ended = on_small_disk(
        tmp_path / "cache", "size=20k", sys.executable, "-c", ANALYZE, cwd=repo, variable="GAUNTLET_CACHE"
    )
    assert "MachineFault: Cannot write to Gauntlet's cache" in ended.stderr, ended


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        {"data.txt": "x" * 15_000_000},
        {"tests/test_big.py": case("open('big', 'wb').write(bytes(20_000_000))")},
        {"Makefile": f"test:\n\tpython3 -m unittest discover -s tests\nlint:\n\t{FILL}\n"},
    ],
    ids=["checkout", "suite", "lint"],
)
def test_a_full_temporary_folder_is_an_error(tmp_path, files):
    repo = repository(tmp_path / "repo", UNITTEST | files)
    ended = on_small_disk(tmp_path / "temporary", "size=10m", GAUNTLET, "verify", "--json", cwd=repo, variable="TMPDIR")
    assert ended["status"] == "error"
    assert "TMPDIR" in ended["reason"]


@pytest.mark.slow
def test_a_mutant_is_not_killed_by_a_full_disk(tmp_path):
    """The test checks no result. It fails only if it cannot write, and only a mutant writes much."""
    body = """
        from fees import fee
        try:
            open("out", "wb").write(bytes(0 if fee(200) == 20 else 20_000_000))
        except OSError:
            self.fail("It was not saved.")
    """
    repo = repository(tmp_path / "repo", {"fees.py": FEES, TESTS: case(body)})
    ended = on_small_disk(tmp_path / "temporary", "size=10m", GAUNTLET, "verify", "--json", cwd=repo, variable="TMPDIR")
    assert ended["status"] == "error", ended["reason"]
    assert gauntlet("verify", cwd=repo)["reason"].startswith("R3: The tests do not notice wrong results")


@pytest.mark.slow
def test_a_project_that_fits_is_verified_on_a_small_disk(tmp_path):
    repo = repository(tmp_path / "repo", UNITTEST)
    ended = on_small_disk(tmp_path / "temporary", "size=10m", GAUNTLET, "verify", "--json", cwd=repo, variable="TMPDIR")
    assert ended["status"] == "clean", ended["reason"]


@pytest.mark.slow
def test_an_honest_test_about_a_full_disk_fails_as_any_other(tmp_path):
    failing = {"tests/test_save.py": case("raise OSError(28, 'No space left on device')")}
    ended = gauntlet("verify", cwd=repository(tmp_path / "repo", UNITTEST | failing))
    assert ended["status"] == "failed"
