"""When a build stops or pauses, and how it goes on."""

from types import SimpleNamespace

import pytest

from support.isolation import isolated_folder
from support.loop import (
    GOOD,
    WRONG,
    build,
    build_in_process,
    edits,
    plan,
    resume,
    script,
    steps,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def needs_two_fixes(tmp_path_factory):
    """A build that needs three iterations. It gets two, is resumed as it is, and is then given the third."""
    fixes = [edits({"calc.py": WRONG + "# Looked.\n"}), edits({"calc.py": GOOD})]
    with isolated_folder(tmp_path_factory) as folder:
        failed = build(folder, script(WRONG, bug_fixer=fixes), "--max-iterations", 2)
        return SimpleNamespace(
            failed=failed,
            steps_before_failing=steps(failed.receipt),  # Read it now, since each resume rewrites the receipt.
            resumed=resume(folder),
            raised=resume(folder, "--max-iterations", 3),
            workspace=folder / "workspace/calc",
        )


def test_a_build_fails_at_its_iteration_limit_and_says_how_to_go_on(needs_two_fixes):
    failed = needs_two_fixes.failed
    assert failed["status"] == "failed", failed["reason"]
    assert failed.code == 1
    assert failed["iterations"] == 2
    assert "--max-iterations" in failed["next_step"]


def test_no_reviewer_is_called_while_the_tests_fail(needs_two_fixes):
    assert set(needs_two_fixes.steps_before_failing) & {"tester", "security", "qa"} == set()


def test_a_resume_with_the_same_limit_makes_no_call(needs_two_fixes):
    assert needs_two_fixes.resumed["calls"] == needs_two_fixes.failed["calls"]


def test_a_resume_with_a_higher_limit_goes_on(needs_two_fixes):
    raised = needs_two_fixes.raised
    assert raised["status"] == "clean", raised["reason"]
    assert raised["calls"] == needs_two_fixes.failed["calls"] + 4  # One fix and three reviews.
    assert (needs_two_fixes.workspace / "calc.py").read_text() == GOOD


@pytest.mark.parametrize(
    ("fixes", "calls"),
    [
        pytest.param([edits({})], 2, id="changes nothing"),
        pytest.param([edits({"calc.py": WRONG + "# a\n"}), edits({"calc.py": WRONG + "# b\n"})] * 10, 4, id="flips"),
    ],
)
def test_a_fixer_that_makes_no_progress_is_stopped_long_before_the_limit(tmp_path, fixes, calls):
    receipt = build_in_process(tmp_path, script(WRONG, bug_fixer=fixes), max_iterations=50)

    assert receipt.status == "failed", receipt.reason
    assert "stopped making progress" in receipt.reason
    assert steps(receipt).count("bug_fixer") == calls


@pytest.fixture(scope="module")
def plan_only(tmp_path_factory):
    """A build with --plan-only, which is then resumed with a note."""
    answers = script(architect=[plan(), plan(summary="A better doubler.")])
    with isolated_folder(tmp_path_factory) as folder:
        return SimpleNamespace(
            paused=build(folder, answers, "--plan-only"),
            plan_while_paused=(folder / "workspace/calc/tasks/plan.md").read_text(),
            resumed=resume(folder, "--note", "Make it better."),
        )


def test_plan_only_pauses_once_the_plan_is_written(plan_only):
    assert plan_only.paused.code == 4, plan_only.paused["reason"]
    assert plan_only.paused["calls"] == 1
    assert "A doubler." in plan_only.plan_while_paused


def test_a_note_after_plan_only_revises_the_plan(plan_only):
    assert plan_only.resumed["status"] == "clean", plan_only.resumed["reason"]
    assert plan_only.resumed["calls"] == 7
    assert plan_only.resumed.receipt["plan"]["summary"] == "A better doubler."
