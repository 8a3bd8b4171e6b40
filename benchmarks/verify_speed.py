"""How long the verifier takes beside the bare test suite. Run: python benchmarks/verify_speed.py [CASE ...]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gauntlet.core.repo.checkout import Checkout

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


def timed(folder, command, base):
    """Seconds for the whole command, start-up included, and its verdict."""
    flags = [*(["--base", base] if base else []), *(["--test-command", command] if command else [])]
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "gauntlet.cli", "verify", folder, "--json", *flags], capture_output=True
    )
    return time.perf_counter() - started, json.loads(done.stdout)["status"]


def measure(name, scratch):
    modules, tests, seconds, others, cached, command = CASES[name]
    folder = scratch / "project"
    os.environ |= {"GAUNTLET_HOME": str(scratch), "GAUNTLET_CACHE": str(scratch / "cache")}
    base = commit(folder, project(modules, tests, seconds, others))
    if cached != "nothing":
        timed(folder, command, None)
    code, test = function(0, tests)
    edit = {"prices_0.py": code, "tests/test_0.py": test}
    commit(folder, edit if "and tests" in name else {"prices_0.py": function(0, 0)[0].replace("* 2", "+ amount")})
    verified, status = timed(folder, command, None if cached == "dependencies" else base)

    python = next((scratch / "cache").glob("environments/python-*/venv/bin/python"))
    started = time.perf_counter()
    subprocess.run([python, "-m", "pytest"], cwd=folder, check=True, capture_output=True)
    bare = time.perf_counter() - started
    print(
        f"| {name} | {bare:.1f} | {verified:.1f} | {verified / bare:.2f} | {status} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| Case | Bare suite (s) | verify (s) | verify / bare | Status |\n|---|---|---|---|---|")
    for case in CASES:
        if not sys.argv[1:] or any(word in case for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as temporary:
                measure(case, Path(temporary).resolve())
