"""How long the verifier takes beside the bare test suite. Run: python benchmarks/verify_speed.py [CASE ...]"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gauntlet.core.checkout import Checkout
from gauntlet.core.sandbox import Sandbox
from gauntlet.core.settings import SandboxSettings, VerifySettings
from gauntlet.core.store import Store
from gauntlet.core.worktrees import Worktrees, scratch_folder
from gauntlet.verifier import Verifier

OPAQUE = "env -u GAUNTLET_OBSERVE python -m pytest"
# name: modules, tests in each, seconds of work in all, unrelated files, what is cached, test command
CASES = {
    "10 s suite, code changed": (20, 5, 10, 0, "base", None),
    "10 s suite, code and tests changed": (20, 5, 10, 0, "base", None),
    "10 s suite, no base": (20, 5, 10, 0, "dependencies", None),
    "10 s suite, cold": (20, 5, 10, 0, "nothing", None),
    "10 s suite, opaque": (20, 5, 10, 0, "base", OPAQUE),
    "1 s suite": (4, 5, 0.7, 0, "base", None),
    "1,000 tests, 2,000 files": (20, 50, 0, 2_000, "base", None),
    "10,000 tests, 20,000 files": (200, 50, 0, 20_000, "base", None),
}
WORK = """\
import time

import pytest


@pytest.fixture(autouse=True)
def work():
    end = time.process_time() + {seconds}
    while time.process_time() < end:
        pass
"""


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("a") as file:
            file.write(text)
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0"]
    for step in ("init -q", "add --all", "commit -qm Change"):
        subprocess.run([*git, *step.split()], cwd=folder, check=True)
    return Checkout.find(folder).resolve("HEAD")


def function(module, number):
    code = f"def price_{module}_{number}(amount):\n    return amount * 2 + {number}\n"
    test = f"def test_{number}():\n    assert prices.price_{module}_{number}(10) == {20 + number}\n"
    return code, test


def project(modules, tests, seconds, others):
    files = {"tests/conftest.py": WORK.format(seconds=seconds / (modules * tests))}
    for module in range(modules):
        code, checks = zip(*(function(module, number) for number in range(tests)), strict=True)
        files[f"prices_{module}.py"] = "".join(code)
        files[f"tests/test_{module}.py"] = f"import prices_{module} as prices\n" + "".join(checks)
    return files | {f"assets/{number // 100}/{number}.txt": str(number) for number in range(others)}


def timed(folder, command, head, base):
    """Seconds until `check` and until `verify` have answered, from a new verifier, and the verdict."""

    async def run(scratch):
        settings = VerifySettings(timeout_seconds=900, breakages=8, test_command=command)
        worktrees = Worktrees(Store(scratch / "store", Checkout.find(folder)), scratch / "work")
        verifier = Verifier(worktrees, settings, Sandbox.create(SandboxSettings(enabled=True)))
        await verifier.check(head, base)
        checked = time.perf_counter() - started
        verdict = await verifier.verify(head, base)
        return checked, time.perf_counter() - started, verdict

    with scratch_folder() as scratch:
        started = time.perf_counter()
        return asyncio.run(run(scratch))


def measure(name, scratch):
    modules, tests, seconds, others, cached, command = CASES[name]
    folder = scratch / "project"
    os.environ["GAUNTLET_CACHE"] = str(scratch / "cache")
    base = commit(folder, project(modules, tests, seconds, others))
    if cached != "nothing":
        timed(folder, command, base, None)
    code, test = function(0, tests)
    edit = {"prices_0.py": code, "tests/test_0.py": test}
    head = commit(
        folder, edit if "and tests" in name else {"prices_0.py": function(0, 0)[0].replace("* 2", "+ amount")}
    )
    checked, verified, verdict = timed(folder, command, head, None if cached == "dependencies" else base)

    python = next((scratch / "cache").glob("environments/python-*/venv/bin/python"))
    started = time.perf_counter()
    subprocess.run([python, "-m", "pytest"], cwd=folder, check=True, capture_output=True)
    bare = time.perf_counter() - started
    print(
        f"| {name} | {bare:.1f} | {checked:.1f} | {verified:.1f} | {verified / bare:.2f} | {verdict.status} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| Case | Bare suite (s) | check (s) | verify (s) | verify / bare | Status |\n|---|---|---|---|---|---|")
    for case in CASES:
        if not sys.argv[1:] or any(word in case for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as temporary:
                measure(case, Path(temporary).resolve())
