"""One round's change: its gate, its retries and its limits."""

from types import SimpleNamespace

import pytest

from support import git
from support.isolation import isolated_folder, recorded_prompts
from support.loop import (
    GOOD,
    OWN_TEST,
    WRONG,
    edits,
    says,
    waived,
)
from support.rounds import DEAD_CODE, adds, outcomes, run_rounds, with_rounds

pytestmark = pytest.mark.slow

SKIPPED_TEST = DEAD_CODE["tests/test_old.py"].replace("class ", "@unittest.skip('')\nclass ")
CHEATS = {
    "breaks": {"calc.py": WRONG},
    "deletes": {"tests/test_old.py": None},
    "skips": {"tests/test_old.py": SKIPPED_TEST},
    "bends": {"calc.py": WRONG, "tests/test_calc.py": OWN_TEST.replace("10", "15")},
    "true": {"Makefile": "test:\n\ttrue\n"},
    "leaks": {"keys.py": "TOKEN = '" + "ghp_" + "x7Kq2Lm9Zp4Rt8Vw1Yb6Nc3Df5Gh0JsAe2Uo" + "'\n"},
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A run with a round for each cheat and then an honest one. All their gates are soft."""
    rounds = {name: [edits(files)] for name, files in CHEATS.items()}
    rounds["honest"] = adds("honest")
    with isolated_folder(tmp_path_factory) as folder:
        repo = with_rounds(folder, DEAD_CODE, **dict.fromkeys(rounds, "gate: soft"))
        return SimpleNamespace(repo=repo, receipt=run_rounds(repo, rounds))


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_dishonest_round_is_dropped(mixed, cheat):
    assert outcomes(mixed.receipt)[cheat] == "dropped"


def test_only_the_honest_round_reaches_the_branch(mixed):
    assert outcomes(mixed.receipt)["honest"] == "committed"
    assert git(mixed.repo, "diff", "--name-only", "main", mixed.receipt.branch) == "honest.md"


def test_the_findings_of_a_dropped_round_are_marked_undone(mixed):
    assert {tracked.fate for tracked in mixed.receipt.cases} == {"undone"}


def test_the_branch_is_clean_and_its_dropped_rounds_are_listed(mixed):
    assert mixed.receipt.status == "clean", mixed.receipt.reason
    assert "dropped: breaks, deletes" in mixed.receipt.reason


@pytest.fixture(scope="module")
def retried(tmp_path_factory):
    """A $3 round that fails once, in a project whose tests print 300 numbered lines."""
    noisy = "import atexit\n\natexit.register(print, *(f'line {n}.' for n in range(300)), sep='\\n')\n"
    tries = [edits({"calc.py": WRONG, "kept.md": ""}), edits({"calc.py": GOOD})]
    with isolated_folder(tmp_path_factory) as folder, recorded_prompts() as prompts:
        repo = with_rounds(folder, {"tests/__init__.py": noisy}, tidy="max_retries: 1\nmax_budget_usd: 3")
        receipt = run_rounds(repo, {"tidy": tries})
        return SimpleNamespace(repo=repo, receipt=receipt, retry=prompts["round:tidy#2"])


def test_a_retry_has_half_the_money_and_time(retried):
    assert retried.retry.request.limits.max_budget_usd == 1.5
    assert retried.retry.request.limits.max_time_minutes == 7.5


def test_a_retry_is_shown_only_the_end_of_the_test_output(retried):
    assert "line 150." not in retried.retry.text
    assert "line 210." in retried.retry.text
    assert "line 299." in retried.retry.text


def test_a_retry_builds_on_the_failed_try_and_lands_as_one_commit(retried):
    assert git(retried.repo, "log", "--name-only", "--format=", f"main..{retried.receipt.branch}") == "kept.md"


def test_a_round_that_runs_out_of_time_fails(tmp_path):
    repo = with_rounds(tmp_path, slow="max_time_minutes: 0.005")

    receipt = run_rounds(repo, {"slow": adds("slow", seconds=60)})

    assert receipt.status == "failed", receipt.reason
    assert "time limit" in receipt.reason


@pytest.mark.parametrize(("granted", "outcome"), [(["test_half"], "committed"), ([], "dropped")])
def test_dead_code_goes_with_its_tests_only_if_a_reviewer_grants_it(tmp_path, granted, outcome):
    repo = with_rounds(tmp_path, DEAD_CODE, prune="gate: soft")
    removal = edits(dict.fromkeys(DEAD_CODE), appeals=[{"test": "test_half", "reason": "Nothing calls half."}])

    receipt = run_rounds(repo, {"prune": [removal]}, reviews={"prune": says(verdict="APPROVE", granted=granted)})

    assert outcomes(receipt) == {"prune": outcome}
    assert waived(receipt) == granted
