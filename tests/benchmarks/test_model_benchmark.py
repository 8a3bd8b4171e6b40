"""The real-model benchmark's own machinery, with scripted answers in place of a model."""

import asyncio
import json
import runpy
import subprocess
import sys
from types import SimpleNamespace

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


def recorded(folder):
    """Return the saved results by arm, for a benchmark of one task."""
    results = json.loads((folder / "out/results.json").read_text())["results"]
    by_arm = {result["arm"]: result for result in results}
    assert len(by_arm) == len(results)
    return by_arm


def score(task, files):
    return asyncio.run(SCORING["score"](task, files, SandboxSettings(enabled=True)))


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
    assert done.returncode == 0, done.stdout
    assert done.stdout.count(": sound\n") == 12


def test_there_are_tasks_of_each_kind_in_each_language():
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
    passed, total = score(TASKS[name], files)
    assert total == 5
    assert passed < total


def test_hidden_tests_run_in_the_sandbox(tmp_path):
    task = TASKS["build-job-order"]
    marker = tmp_path / "escaped"
    escape = f"\ntry: open({str(marker)!r}, 'w')\nexcept OSError: pass\n"
    files = {"jobs.py": task.reference["jobs.py"] + escape}
    assert score(task, files) == (5, 5)
    assert not marker.exists()


@pytest.mark.parametrize(("hits", "said"), [(0, "0 of 12 (0% to 24%)"), (9, "9 of 12 (47% to 91%)")])
def test_a_share_has_wilsons_interval(hits, said):
    assert RESULTS["share"]([True] * hits + [False] * (12 - hits)) == said


def test_a_mean_has_a_bootstrap_interval():
    assert RESULTS["mean"]([1, 3], digits=1) == "2.0 (1.0 to 3.0)"


def test_a_mean_with_an_unknown_value_is_unknown():
    assert RESULTS["mean"]([1, None], digits=1) == "unknown"


@pytest.fixture(scope="module", params=["build-job-order", "fix-monthly"])
def resumed(request, module_home, tmp_path_factory):
    """A benchmark of one task that stops for its budget, then for want of a coder, and then is finished."""
    folder = tmp_path_factory.mktemp("benchmark")
    script = script_for(TASKS[request.param])

    def run(*args, answers=script):
        done = benchmark(folder, "--tasks", request.param, *args, script=answers)
        return SimpleNamespace(code=done.returncode, stdout=done.stdout, stderr=done.stderr, results=recorded(folder))

    without_coder = {key: entries for key, entries in script.items() if key != "coder"}
    return SimpleNamespace(
        out_of_money=run("--budget", "10.5"),
        cut_off=run(answers=without_coder),
        finished=run(),
        other_cap=run("--budget-each", "3"),
    )


@pytest.mark.slow
class TestAResumedBenchmark:
    def test_an_attempt_begins_only_with_its_whole_cap(self, resumed):
        run = resumed.out_of_money
        assert run.code == 4, run.stderr
        assert "$9.50 is left" in run.stderr
        assert list(run.results) == ["alone"]
        assert run.results["alone"]["status"] == "clean"

    def test_an_attempt_that_is_cut_off_is_not_scored_and_keeps_its_cost(self, resumed):
        run = resumed.cut_off
        assert run.code == 4, run.stderr
        assert run.results["alone"] == resumed.finished.results["alone"]
        assert run.results["pipeline"]["status"] == ""
        assert run.results["pipeline"]["cost_usd"] == 0.5

    @pytest.mark.parametrize(("arm", "cost"), [("alone", 1), ("pipeline", 2.5)])
    def test_no_call_is_repeated(self, resumed, arm, cost):
        run = resumed.finished
        assert run.code == 0, run.stderr
        assert run.results[arm]["status"] == "clean", run.results[arm]["reason"]
        assert run.results[arm]["cost_usd"] == cost

    def test_the_report_says_that_the_answers_were_scripted(self, resumed):
        assert resumed.finished.stdout.startswith("Scripted answers")

    def test_the_report_scores_both_arms_by_the_hidden_tests(self, resumed):
        report = resumed.finished.stdout
        assert "| Solved | 0 of 1 (0% to 79%) | 1 of 1 (21% to 100%) |" in report
        assert "| Called clean but wrong | 1 of 1 (21% to 100%) | 0 of 1 (0% to 79%) |" in report

    def test_it_cannot_go_on_with_another_cap(self, resumed):
        assert resumed.other_cap.code == 2, resumed.other_cap.stderr


@pytest.mark.slow
def test_unusable_answers_are_scored_as_unsolved_and_still_cost(tmp_path):
    script = {role: [{"cost_usd": 0.25, "answer": "Sure!"}] for role in ("coder", "architect")}
    done = benchmark(tmp_path, "--tasks", "build-csv", script=script)
    assert done.returncode == 0, done.stderr
    results = recorded(tmp_path)
    for arm, cost in (("alone", 0.25), ("pipeline", 0.5)):
        assert results[arm]["status"] == "error", arm
        assert results[arm]["passed"] == 0, arm
        assert results[arm]["cost_usd"] == cost, arm


@pytest.mark.slow
def test_with_no_model_nothing_is_scored(tmp_path):
    done = benchmark(tmp_path, "--runtime", "anthropic")
    assert done.returncode == 2, done.stderr
    assert "ANTHROPIC_API_KEY" in done.stderr
    assert not (tmp_path / "out/results.json").exists()


@pytest.mark.slow
def test_the_account_is_announced_and_the_results_name_the_model_that_it_serves(tmp_path, home, monkeypatch):
    log_in(home)
    monkeypatch.setenv("PATH", path_with(tmp_path / "bin", "codex"))
    begun = {"model": "gpt-6-sol", "runtime": "codex", "gauntlet": __version__, "budget_each_usd": 10}
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text(json.dumps(begun))

    done = benchmark(tmp_path, "--runtime", "codex", "--budget", "1")

    assert done.returncode == 4, done.stderr
    assert "codex bills your ChatGPT subscription" in done.stderr
