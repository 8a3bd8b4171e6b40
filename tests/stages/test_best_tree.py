"""A build that fails delivers the best tree that it reached."""

from types import SimpleNamespace

import pytest

from gauntlet import api

from support import git
from support.isolation import isolated_folder, recorded_prompts
from support.loop import (
    GOOD,
    WANTS_A_README,
    WRONG,
    build_in_process,
    edits,
    script,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def made_worse(tmp_path_factory):
    """A build that only QA blocks, until every fix breaks its tests."""
    answers = script(qa=[WANTS_A_README], bug_fixer=[edits({"calc.py": WRONG})])
    with isolated_folder(tmp_path_factory) as folder, recorded_prompts() as prompts:
        return SimpleNamespace(receipt=build_in_process(folder, answers), prompts=prompts)


def test_a_failed_build_checks_out_its_best_tree_and_not_its_last(made_worse):
    receipt = made_worse.receipt
    assert receipt.status == "failed", receipt.reason
    assert git(receipt.path, "show", "HEAD:calc.py") == GOOD.strip()
    assert receipt.tree == git(receipt.path, "rev-parse", "HEAD^{tree}")


def test_only_the_last_fix_before_giving_up_goes_to_a_stronger_model(made_worse):
    escalated = [made_worse.prompts[f"bug_fixer#{attempt}"].request.escalated for attempt in (1, 2, 3)]
    assert escalated == [False, False, True]


def test_a_verdict_from_before_the_settings_changed_is_not_offered_as_the_best(tmp_path):
    workspace = build_in_process(tmp_path, script(), max_iterations=1).path

    receipt = api.resume(workspace, options=api.Options(settings={"verify": {"lint_command": "false"}}))

    assert receipt.status == "failed", receipt.reason
    assert receipt.verification.status == "failed"
