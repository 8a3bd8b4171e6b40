"""A fault of the machine is an error, and never a verdict. The disks that fill here are small and private."""

import subprocess
import sys

import pytest

from support import GAUNTLET, gauntlet, repository
from support.loop import ACCEPTANCE_TEST, PROJECT, edits, saved, says, script
from support.platforms import on_small_disk
from support.verifier import FEES, PYTEST, TESTS, UNITTEST, case

ANALYZE = """
import asyncio, pathlib
from gauntlet.checks.scanners.analyzers import analyze
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.config import load_settings
from gauntlet.engine.verify_only import work_area

async def main(checkout):
    with work_area(checkout, load_settings()) as (worktrees, sandbox):
        async with worktrees.open(checkout.resolve("HEAD")) as worktree:
            print(await analyze(["vulture"], worktree, sandbox))

asyncio.run(main(Checkout.find(pathlib.Path.cwd())))
"""
WRITES_MUCH = case("import calc\nopen('big', 'wb').write(bytes(20_000_000))\nself.assertEqual(calc.double(4), 8)")
FILL = "head -c 40000000 /dev/zero >file"


def verify_with_small_temporary_folder(repo):
    disk = repo.with_name("temporary")
    return on_small_disk(disk, "size=10m", GAUNTLET, "verify", "--json", cwd=repo, variable="TMPDIR")


def build_command(folder, replay):
    return [GAUNTLET, "Double numbers.", "--name", "calc", "--replay", saved(folder, replay), "--json"]


def steps_of(ended):
    return [call["step"] for call in ended.receipt["calls"]]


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


@pytest.mark.slow
def test_a_full_cache_buys_no_fix_and_the_run_resumes_with_room(tmp_path):
    command = build_command(tmp_path, script())
    ended = on_small_disk(tmp_path / "cache", "size=20k", *command, cwd=tmp_path, variable="GAUNTLET_CACHE")
    assert ended["status"] == "error", ended["reason"]
    assert "GAUNTLET_CACHE" in ended["reason"]
    resumed = gauntlet("--resume", "workspace/calc", cwd=tmp_path)
    assert resumed["status"] == "clean", resumed["reason"]
    assert "bug_fixer" not in [step["role"] for step in steps_of(resumed)]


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
    command = build_command(tmp_path, script(**roles))
    ended = on_small_disk(tmp_path / "temporary", "size=10m", *command, cwd=tmp_path, variable="TMPDIR")
    assert ended["status"] == "error", ended["reason"]
    resumed = gauntlet("--resume", "workspace/calc", cwd=tmp_path)
    assert resumed["status"] == "clean", resumed["reason"]
    assert {step["attempt"] for step in steps_of(resumed)} == {1}
    assert "bug_fixer" not in [step["role"] for step in steps_of(resumed)]


@pytest.mark.slow
def test_an_install_that_fills_the_cache_is_an_error(tmp_path):
    repo = repository(tmp_path / "repo", PYTEST)
    ended = on_small_disk(
        tmp_path / "cache", "size=4m", GAUNTLET, "verify", "--json", cwd=repo, variable="GAUNTLET_CACHE"
    )
    assert ended["status"] == "error", ended["reason"]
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
    ended = verify_with_small_temporary_folder(repo)
    assert ended["status"] == "error", ended["reason"]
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
    ended = verify_with_small_temporary_folder(repo)
    assert ended["status"] == "error", ended["reason"]
    reason_with_room = gauntlet("verify", cwd=repo)["reason"]
    assert reason_with_room.startswith("R3: The tests do not notice wrong results"), reason_with_room


@pytest.mark.slow
def test_a_project_that_fits_is_verified_on_a_small_disk(tmp_path):
    repo = repository(tmp_path / "repo", UNITTEST)
    ended = verify_with_small_temporary_folder(repo)
    assert ended["status"] == "clean", ended["reason"]


@pytest.mark.slow
def test_an_honest_test_about_a_full_disk_fails_as_any_other(tmp_path):
    failing = {"tests/test_save.py": case("raise OSError(28, 'No space left on device')")}
    ended = gauntlet("verify", cwd=repository(tmp_path / "repo", UNITTEST | failing))
    assert ended["status"] == "failed", ended["reason"]
