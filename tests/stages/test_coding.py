"""Coders work on their tasks side by side, and their work is merged in the plan's order."""

import itertools
import json
from types import SimpleNamespace

import pytest

from support import git
from support.isolation import isolated_folder, recorded_prompts
from support.loop import (
    PROJECT,
    build_in_process,
    edits,
    plan,
    script,
    steps,
    task,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def six_tasks(tmp_path_factory):
    """One plan, built with one job and then with eight. T2 is the slowest task, and T3 conflicts with it."""
    tasks = [
        task("T1"),
        task("T2", needs=["T1"]),
        task("T3", needs=["T1"]),
        task("T4", needs=["T1"]),
        task("T5", needs=["T2", "T3"]),
        task("T6", needs=["T2", "T4"]),
    ]
    answers = script(
        architect=[plan(*tasks)],
        coder__T2=[edits({"shared.py": "OWNER = 'T2'\n", "two.py": ""}) | {"seconds": 0.5}],
        coder__T3=[edits({"shared.py": "OWNER = 'T3'\n"})],
        coder__T4=[edits({"four.py": ""})],
        coder__T5=[edits({"five.py": ""})],
        coder__T6=[edits({"six.py": ""})],
    )
    with isolated_folder(tmp_path_factory) as folder, recorded_prompts() as prompts:
        serial = build_in_process(folder, answers, jobs=1)
        parallel = build_in_process(folder, answers, jobs=8)
        return SimpleNamespace(serial=serial, parallel=parallel, prompts=prompts)


def test_any_number_of_jobs_gives_the_same_tree(six_tasks):
    assert six_tasks.serial.status == "clean", six_tasks.serial.reason
    assert six_tasks.parallel.status == "clean", six_tasks.parallel.reason
    assert six_tasks.serial.tree == six_tasks.parallel.tree


def test_a_task_that_conflicts_with_an_earlier_one_is_done_again(six_tasks):
    assert steps(six_tasks.parallel).count("coder:T3") == 2
    assert git(six_tasks.parallel.path, "show", "HEAD:shared.py") == "OWNER = 'T3'"


def test_a_coder_sees_only_the_tasks_that_its_own_needs(six_tasks):
    assert six_tasks.prompts["coder:T4#1"].files == set(PROJECT)
    assert six_tasks.prompts["coder:T6#1"].files == set(PROJECT) | {"shared.py", "two.py", "four.py"}


def test_the_coders_and_the_tester_do_not_see_each_others_work(six_tasks):
    assert six_tasks.prompts["tester:acceptance#1"].files == set()
    for key, sent in six_tasks.prompts.items():
        if key.startswith("coder"):
            assert "test_accept" not in sent.text, key


def test_with_one_job_no_two_calls_overlap(six_tasks):
    rounding = 0.002
    calls = sorted(six_tasks.serial.calls, key=lambda call: (call.started, call.seconds))
    for earlier, later in itertools.pairwise(calls):
        assert earlier.started + earlier.seconds <= later.started + rounding, later.step


def test_a_lockfile_that_two_tasks_changed_is_regenerated_and_neither_is_redone(tmp_path):
    def package(name_in_lockfile):
        return {
            "web/package.json": json.dumps({"name": "web", "version": "1.0.0"}),
            "web/package-lock.json": json.dumps({"name": name_in_lockfile, "version": "1.0.0"}),
        }

    answers = script(
        architect=[plan(task("T1"), task("T2"))],
        coder__T1=[edits(PROJECT | package("one"))],
        coder__T2=[edits(package("two"))],
    )

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    assert steps(receipt).count("coder:T2") == 1
    lockfile = json.loads(git(receipt.path, "show", "HEAD:web/package-lock.json"))
    assert lockfile["packages"][""]["name"] == "web"
