import pytest

from support.loop import (
    GOOD,
    WRONG,
    build,
    edits,
    plan,
    resume,
    script,
    steps,
)


@pytest.mark.slow
def test_failing_tests_end_failed_with_no_review_and_a_higher_cap_goes_on(tmp_path):
    fixes = [edits({"calc.py": WRONG + "# Looked.\n"}), edits({"calc.py": GOOD})]
    failed = build(tmp_path, script(WRONG, bug_fixer=fixes), "--max-iterations", 2)
    assert (failed.code, failed["status"], failed["iterations"]) == (1, "failed", 2)
    assert not {"tester", "security", "qa"} & set(steps(failed.receipt))
    assert "--max-iterations" in failed["next_step"]
    assert resume(tmp_path)["calls"] == failed["calls"]

    clean = resume(tmp_path, "--max-iterations", 3)
    assert (clean["status"], clean["calls"]) == ("clean", failed["calls"] + 4)
    assert (tmp_path / "workspace/calc/calc.py").read_text() == GOOD


@pytest.mark.slow
def test_plan_only_pauses_and_a_note_revises_the_plan(tmp_path):
    paused = build(tmp_path, script(architect=[plan(), plan(summary="A better doubler.")]), "--plan-only")
    assert (paused.code, paused["calls"]) == (4, 1)
    assert "A doubler." in (tmp_path / "workspace/calc/tasks/plan.md").read_text()
    ended = resume(tmp_path, "--note", "Make it better.")
    assert (ended["status"], ended["calls"], ended.receipt["plan"]["summary"]) == ("clean", 7, "A better doubler.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fixes", "calls"),
    [([edits({})], 2), ([edits({"calc.py": WRONG + f"# {side}\n"}) for side in "ab" * 10], 4)],
    ids=["changes nothing", "flips"],
)
def test_a_fixer_that_gets_nowhere_is_escalated_once_then_stopped_whatever_the_cap(tmp_path, fixes, calls):
    ended = build(tmp_path, script(WRONG, bug_fixer=fixes), "--max-iterations", 50)
    assert (ended["status"], steps(ended.receipt).count("bug_fixer")) == ("failed", calls)
    assert "stopped making progress" in ended["reason"]
