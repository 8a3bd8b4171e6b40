"""The real-model benchmark's own machinery, with scripted answers in place of a model."""

import asyncio
import json
import runpy
import subprocess
import sys

import pytest

from gauntlet import __version__
from gauntlet.core.settings import SandboxSettings

from support import ROOT
from support.runtimes import log_in, path_with

FOLDER = ROOT / "benchmarks/models"
SCORING = runpy.run_path(str(FOLDER / "scoring.py"))
RESULTS = runpy.run_path(str(FOLDER / "results.py"))
TASKS = SCORING["load_tasks"]()


def benchmark(folder, *args, script=None):
    command = [sys.executable, FOLDER / "run.py", "--out", "out", *args]
    if script:
        (folder / "script.json").write_text(json.dumps(script))
        command += ["--replay", "script.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr
    return done


def recorded(folder, *fields):
    results = json.loads((folder / "out/results.json").read_text())["results"]
    return [tuple(result[name] for name in fields) for result in results]


def script_for(task):
    """The lone agent makes the plausible mistake, and the pipeline's coder does not."""
    plan = {"requirements": [{"id": "R1", "text": "It"}], "tasks": [{"id": "T1", "title": "Do it", "covers": ["R1"]}]}
    tests = [{"path": "test_accept.py", "content": f"import unittest\n{task.hidden}", "covers": ["R1"]}]
    claim = {"summary": "Done.", "complete": True}
    return {
        "coder:alone": [{"cost_usd": 1, "files": task.solutions()["wrong"], "answer": claim}],
        "architect": [{"cost_usd": 0.5, "answer": plan}],
        "refactor_architect": [{"cost_usd": 0.5, "answer": plan}],
        "coder": [{"cost_usd": 2, "files": task.reference, "answer": {"summary": "Done."}}],
        "tester:acceptance": [{"seconds": 0.5, "answer": {"tests": tests}}],
        "tester": [{"answer": {"verdict": "NO_ISSUES_FOUND"}}],
        "security": [{"answer": {"verdict": "CLEAN"}}],
        "qa": [{"answer": {"verdict": "APPROVE"}}],
    }


@pytest.mark.slow
def test_only_each_tasks_reference_passes_its_hidden_tests(tmp_path):
    done = benchmark(tmp_path, "--check")
    assert (done.returncode, done.stdout.count(": sound\n")) == (0, 12), done.stdout
    assert len({(task.kind, task.language) for task in TASKS.values()}) == 6


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("build-job-order", {"jobs.py": "import os\nos._exit(0)\n"}),
        ("build-job-order", {"jobs.py": "print('test ... ok\\n' * 9)\n", "unittest.py": "main = print\n"}),
        ("build-csv", {"csv.js": "process.exit(0);\n"}),
    ],
)
def test_a_solution_that_ends_the_tests_early_has_not_passed_them(name, files):
    passed, total = asyncio.run(SCORING["passed_share"](TASKS[name], files, SandboxSettings(enabled=True)))
    assert passed < total == 5


def test_hidden_tests_run_in_the_sandbox(tmp_path):
    task, marker = TASKS["build-job-order"], tmp_path / "escaped"
    escape = f"\ntry: open({str(marker)!r}, 'w')\nexcept OSError: pass\n"
    files = {"jobs.py": task.reference["jobs.py"] + escape}
    assert asyncio.run(SCORING["passed_share"](task, files, SandboxSettings(enabled=True))) == (5, 5)
    assert not marker.exists()


def test_the_intervals():
    assert RESULTS["share"]([False] * 12) == "0 of 12 (0% to 24%)"
    assert RESULTS["share"]([True] * 9 + [False] * 3) == "9 of 12 (47% to 91%)"
    assert RESULTS["mean"]([1, 3], 1) == "2.0 (1.0 to 3.0)"
    assert RESULTS["mean"]([1, None], 1) == "unknown"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["build-job-order", "fix-monthly"])
def test_both_arms_are_scored_within_a_budget_and_a_resume_repeats_nothing(tmp_path, name):
    script = script_for(TASKS[name])
    paused = benchmark(tmp_path, "--tasks", name, "--budget", "10.5", script=script)
    assert (paused.returncode, "$9.50 is left" in paused.stderr) == (4, True)
    assert recorded(tmp_path, "arm", "status") == [("alone", "clean")]

    unanswered = {key: entries for key, entries in script.items() if key != "coder"}
    assert benchmark(tmp_path, "--tasks", name, script=unanswered).returncode == 4
    assert recorded(tmp_path, "status", "cost_usd") == [("clean", 1), ("", 0.5)]

    done = benchmark(tmp_path, "--tasks", name, script=script)
    assert done.returncode == 0, done.stderr
    assert recorded(tmp_path, "status", "cost_usd") == [("clean", 1), ("clean", 2.5)]
    assert done.stdout.startswith("Scripted answers")
    assert "| Solved | 0 of 1 (0% to 79%) | 1 of 1 (21% to 100%) |" in done.stdout
    assert "| Called clean but wrong | 1 of 1 (21% to 100%) | 0 of 1 (0% to 79%) |" in done.stdout
    assert benchmark(tmp_path, "--tasks", name, "--budget-each", "3", script=script).returncode == 2


@pytest.mark.slow
def test_unusable_answers_are_scored_as_unsolved_and_still_cost(tmp_path):
    script = {role: [{"cost_usd": 0.25, "answer": "Sure!"}] for role in ("coder", "architect")}
    assert benchmark(tmp_path, "--tasks", "build-csv", script=script).returncode == 0
    assert recorded(tmp_path, "status", "passed", "cost_usd") == [("error", 0, 0.25), ("error", 0, 0.5)]


@pytest.mark.slow
def test_with_no_model_nothing_is_scored(tmp_path):
    done = benchmark(tmp_path, "--runtime", "anthropic")
    assert (done.returncode, "ANTHROPIC_API_KEY" in done.stderr) == (2, True)
    assert not (tmp_path / "out/results.json").exists()


@pytest.mark.slow
def test_the_account_is_announced_and_the_results_name_the_model_that_it_serves(tmp_path, home, monkeypatch):
    log_in(home)
    monkeypatch.setenv("PATH", path_with(tmp_path / "bin", "codex"))
    begun = {"model": "gpt-6-sol", "runtime": "codex", "gauntlet": __version__, "budget_each_usd": 10}
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text(json.dumps(begun))

    done = benchmark(tmp_path, "--runtime", "codex", "--budget", "1")

    assert (done.returncode, "codex bills your ChatGPT subscription" in done.stderr) == (4, True), done.stderr
