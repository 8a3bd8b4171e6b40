"""How long the verifier takes beside the bare test suite. Run: python benchmarks/verify_speed.py [FINDING ...]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.repo.checkout import Checkout

OPAQUE = "env -u GAUNTLET_OBSERVE python -m pytest"
"""A test command whose single tests the verifier cannot see."""


@dataclass(frozen=True)
class Case:
    modules: int = 20
    tests_per_module: int = 5
    suite_seconds: float = 10
    unrelated_files: int = 0
    changes_tests: bool = False
    has_base: bool = True
    is_warm: bool = True
    """Whether the commit before the change has been verified, which caches its dependencies and its results."""
    test_command: str | None = None


CASES = {
    "10 s suite, code changed": Case(),
    "10 s suite, code and tests changed": Case(changes_tests=True),
    "10 s suite, no base": Case(has_base=False),
    "10 s suite, cold": Case(is_warm=False),
    "10 s suite, opaque": Case(test_command=OPAQUE),
    "1 s suite": Case(modules=4, suite_seconds=0.7),
    "1,000 tests, 2,000 files": Case(tests_per_module=50, suite_seconds=0, unrelated_files=2_000),
    "10,000 tests, 20,000 files": Case(modules=200, tests_per_module=50, suite_seconds=0, unrelated_files=20_000),
}
BUSY_CONFTEST = """\
import time

import pytest


@pytest.fixture(autouse=True)
def work():
    end = time.process_time() + {seconds}
    while time.process_time() < end:
        pass
"""


def append_and_commit(folder, files):
    """Add each text to the end of its file, and return the new commit."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("a") as file:
            file.write(text)
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0"]
    for step in ("init -q", "add --all", "commit -qm Change"):
        subprocess.run([*git, *step.split()], cwd=folder, check=True)
    return Checkout.find(folder).resolve("HEAD")


def function_source(module, number):
    return f"def price_{module}_{number}(amount):\n    return amount * 2 + {number}\n"


def test_source(module, number):
    return f"def test_{number}():\n    assert prices.price_{module}_{number}(10) == {20 + number}\n"


def project_files(case):
    seconds_per_test = case.suite_seconds / (case.modules * case.tests_per_module)
    files = {"tests/conftest.py": BUSY_CONFTEST.format(seconds=seconds_per_test)}
    for module in range(case.modules):
        code = ""
        tests = f"import prices_{module} as prices\n"
        for number in range(case.tests_per_module):
            code += function_source(module, number)
            tests += test_source(module, number)
        files[f"prices_{module}.py"] = code
        files[f"tests/test_{module}.py"] = tests
    for number in range(case.unrelated_files):
        files[f"assets/{number // 100}/{number}.txt"] = str(number)
    return files


def change(case):
    """Return the text to add: a new function with its test, or an old function written another way."""
    if case.changes_tests:
        number = case.tests_per_module
        return {"prices_0.py": function_source(0, number), "tests/test_0.py": test_source(0, number)}
    return {"prices_0.py": function_source(0, 0).replace("* 2", "+ amount")}


def time_verify(folder, test_command, base):
    """Return the seconds that the whole command takes, start-up included, and its status."""
    command = [sys.executable, "-m", "gauntlet.cli", "verify", folder, "--json"]
    if base:
        command += ["--base", base]
    if test_command:
        command += ["--test-command", test_command]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True)
    return time.perf_counter() - started, json.loads(done.stdout)["status"]


def time_bare_suite(folder, cache):
    """Return the seconds that pytest takes alone, in the environment that the verifier made."""
    python = next(cache.glob("environments/python-*/venv/bin/python"))
    started = time.perf_counter()
    subprocess.run([python, "-m", "pytest"], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(name, case, scratch):
    folder = scratch / "project"
    cache = scratch / "cache"
    os.environ |= {"GAUNTLET_HOME": str(scratch), "GAUNTLET_CACHE": str(cache)}
    base = append_and_commit(folder, project_files(case))
    if case.is_warm:
        time_verify(folder, case.test_command, base=None)
    append_and_commit(folder, change(case))
    verify_seconds, status = time_verify(folder, case.test_command, base if case.has_base else None)
    bare_seconds = time_bare_suite(folder, cache)
    ratio = verify_seconds / bare_seconds
    print(f"| {name} | {bare_seconds:.1f} | {verify_seconds:.1f} | {ratio:.2f} | {status} |", flush=True)


def main():
    words = sys.argv[1:]
    print("| Case | Bare suite (s) | verify (s) | verify / bare | Status |")
    print("|---|---|---|---|---|")
    for name, case in CASES.items():
        if not words or any(word in name for word in words):
            with tempfile.TemporaryDirectory() as scratch:
                measure(name, case, Path(scratch).resolve())


if __name__ == "__main__":
    main()
