import pytest

from gauntlet import api

from support import git
from support.loop import (
    GOOD,
    WRONG,
    build_in_process,
    edits,
    says,
    script,
)


@pytest.mark.slow
def test_the_best_tree_is_kept_and_the_last_fix_was_escalated(tmp_path, prompts):
    answers = script(qa=[says(verdict="BLOCK", summary="No README.")], bug_fixer=[edits({"calc.py": WRONG})])
    receipt = build_in_process(tmp_path, answers)
    assert receipt.status == "failed"
    assert git(receipt.path, "show", "HEAD:calc.py") == GOOD.strip()
    assert receipt.tree == git(receipt.path, "rev-parse", "HEAD^{tree}")
    assert [prompts[f"bug_fixer#{n}"].request.escalated for n in (1, 2, 3)] == [False, False, True]


@pytest.mark.slow
def test_a_verdict_from_before_the_settings_changed_is_not_offered_as_the_best(tmp_path):
    path = build_in_process(tmp_path, script(), max_iterations=1).path
    receipt = api.resume(path, options=api.Options(settings={"verify": {"lint_command": "false"}}))
    assert (receipt.status, receipt.verification.status) == ("failed", "failed")
