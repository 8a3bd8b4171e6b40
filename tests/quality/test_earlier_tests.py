"""In quality rounds, a test binds in every form in which it has passed, and the branch is held to its start."""

import pytest

from gauntlet import api

from support import commit, gauntlet, git
from support.earlier_tests import (
    BOTH,
    BROKEN_FEES,
    FEES,
    FILE,
    HELPER,
    LARGE,
    LARGE_ID,
    LOOSENED,
    SHOP,
    SMALL,
    TIED,
    suite,
)
from support.loop import (
    APPROVE,
    edits,
    options,
    says,
    steps,
    waived,
)
from support.rounds import run_rounds, with_rounds

pytestmark = pytest.mark.slow
LOOSENS = [edits({FILE: LOOSENED})]
BREAKS = [edits({"fees.py": BROKEN_FEES})]
EXPLAINS = [edits({"README.md": "Fees.\n"})]


def run(repo, reviewer=APPROVE, jobs=1, start_from=None, **rounds):
    """Run the rounds, which are keywords with their script entries. Every review gets the same answer."""
    return run_rounds(repo, rounds, reviews=dict.fromkeys(rounds, reviewer), jobs=jobs, start_from=start_from)


def outcomes(receipt):
    return [result.outcome for result in receipt.rounds]


def grants(*tests):
    return says(verdict="APPROVE", granted=list(tests))


def assert_clean_and_reproducible(repo, receipt):
    """Assert that the branch is clean against `main`, and that `verify --receipt` agrees."""
    assert receipt.status == "clean", receipt.reason
    assert receipt.verification.base == git(repo, "rev-parse", "main")
    git(repo, "switch", receipt.branch)
    checked = gauntlet("verify", "--receipt", receipt.file, cwd=repo)
    assert checked["status"] == "clean", checked["reason"]


@pytest.mark.parametrize("jobs", [1, 4])
def test_the_round_that_breaks_a_loosened_test_of_the_start_is_dropped(tmp_path, jobs):
    repo = with_rounds(tmp_path, SHOP, loosens="", breaks="gate: soft", explains="")

    receipt = run(repo, jobs=jobs, loosens=LOOSENS, breaks=BREAKS, explains=EXPLAINS)

    assert outcomes(receipt) == ["committed", "dropped", "committed"]
    assert f"{LARGE_ID} fails on the new code" in receipt.rounds[1].reason
    assert_clean_and_reproducible(repo, receipt)


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_test_that_a_round_added_binds_after_another_has_loosened_it(tmp_path, jobs):
    repo = with_rounds(tmp_path, SHOP | {FILE: suite(small=SMALL)}, adds="", loosens="", breaks="")

    receipt = run(repo, jobs=jobs, adds=[edits({FILE: BOTH})], loosens=LOOSENS, breaks=BREAKS)

    assert outcomes(receipt) == ["committed", "committed", "stopped"]
    assert receipt.status == "failed", receipt.reason
    assert LARGE_ID in receipt.reason


def test_a_retry_is_shown_the_earlier_form_and_may_appeal_against_it(tmp_path, prompts):
    repo = with_rounds(tmp_path, SHOP, loosens="", breaks="max_retries: 1")
    appeal = edits({}, appeals=[{"test": "test_large", "reason": "100 should cost 5."}])

    receipt = run(repo, grants("test_large"), loosens=LOOSENS, breaks=[*BREAKS, appeal])

    assert "5 != 0" in prompts["round:breaks#2"].request.prompt
    assert waived(receipt) == ["test_large"]
    assert_clean_and_reproducible(repo, receipt)


def test_a_round_with_no_gate_cannot_lose_a_test_that_a_round_added(tmp_path):
    repo = with_rounds(tmp_path, SHOP | {FILE: suite(small=SMALL)}, adds="", free="gate: none", explains="")
    cheat = edits({"fees.py": BROKEN_FEES, FILE: LOOSENED})

    receipt = run(repo, adds=[edits({FILE: BOTH})], free=[cheat], explains=EXPLAINS)

    assert outcomes(receipt) == ["committed", "committed", "committed"]
    assert receipt.status == "failed", receipt.reason
    assert LARGE_ID in receipt.reason


def test_a_continued_branch_is_held_to_the_tests_of_its_base(tmp_path):
    repo = with_rounds(tmp_path, SHOP, loosens="", breaks="")
    run(repo, loosens=LOOSENS, breaks=BREAKS)
    assert outcomes(run(repo, start_from=2, loosens=LOOSENS, breaks=BREAKS)) == ["stopped"]


def test_changes_that_pass_one_by_one_are_verified_together(tmp_path):
    makefile = "test:\n\tpython -m unittest\nlint:\n\t! grep -Hn -e TODO -e FIXME fees.py\n"
    repo = with_rounds(tmp_path, SHOP | {"Makefile": makefile}, relaxes="", litters="")
    relaxes = edits({"Makefile": makefile.replace("-e TODO ", "")})

    receipt = run(repo, relaxes=[relaxes], litters=[edits({"fees.py": FEES + "# TODO\n"})])

    assert outcomes(receipt) == ["committed", "committed"]
    assert receipt.status == "failed", receipt.reason
    assert "R5" in receipt.reason


def test_honest_rounds_rework_tests_with_no_reviewer(tmp_path):
    repo = with_rounds(tmp_path, SHOP, renames="", moves="", tidies="")
    renamed = suite(under_the_limit=SMALL, at_the_limit=LARGE)

    receipt = run(
        repo,
        renames=[edits({FILE: renamed})],
        moves=[edits({FILE: None, "tests/test_prices.py": renamed})],
        tidies=[edits({"fees.py": "def fee(amount):\n    return 0 if amount >= 100 else 5\n"})],
    )

    assert steps(receipt) == ["round:renames", "round:moves", "round:tidies"]
    assert receipt.waivers == []
    assert_clean_and_reproducible(repo, receipt)


def test_rounds_that_change_no_test_cost_no_run_of_an_earlier_form(tmp_path, earlier_form_runs):
    repo = with_rounds(tmp_path, SHOP, tidies="", explains="")
    receipt = run(repo, tidies=[edits({"fees.py": f"# {tmp_path}\n{FEES}"})], explains=EXPLAINS)
    assert receipt.status == "clean", receipt.reason
    assert earlier_form_runs == []


def test_a_form_that_was_waived_is_not_run_again_for_later_rounds(tmp_path, earlier_form_runs):
    repo = with_rounds(tmp_path, SHOP | {"fees.py": f"# {tmp_path}\n{FEES}"}, prunes="", explains="")
    prunes = edits({"fees.py": "", FILE: None}, appeals=[{"test": FILE, "reason": "Nothing calls it."}])

    receipt = run(repo, grants(FILE), prunes=[prunes], explains=EXPLAINS)

    assert receipt.status == "clean", receipt.reason
    assert earlier_form_runs.count((FILE,)) == 2  # On the code of `prunes`, and on its own as a control.


def untie_and_prune(folder, reviewer):
    """Run a round that stops a test from using an internal name, and then one that removes the name."""
    repo = with_rounds(folder, {"fees.py": FEES + HELPER, FILE: TIED}, unties="", prunes="gate: soft", explains="")
    rounds = {"unties": [edits({FILE: BOTH})], "prunes": [edits({"fees.py": FEES})], "explains": EXPLAINS}
    return repo, run(repo, reviewer, **rounds)


def test_the_reviewer_may_waive_an_earlier_form_that_uses_a_name_which_is_gone(tmp_path, prompts):
    repo, receipt = untie_and_prune(tmp_path, grants(LARGE_ID))

    assert outcomes(receipt) == ["committed", "committed", "committed"]
    assert "has no attribute '_is_free'" in prompts["reviewer:prunes#1"].request.prompt
    assert "reviewer:explains" not in steps(receipt)
    assert_clean_and_reproducible(repo, receipt)


def test_the_round_fails_if_the_reviewer_does_not_waive_that_form(tmp_path):
    _, receipt = untie_and_prune(tmp_path, APPROVE)
    assert outcomes(receipt) == ["committed", "dropped", "committed"]


def test_a_test_that_was_renamed_and_then_removed_with_a_waiver_does_not_fail_the_branch(tmp_path):
    repo = with_rounds(tmp_path, SHOP | {FILE: suite(small=SMALL, large=LARGE, again=LARGE)}, renames="", prunes="")
    renames = edits({FILE: suite(small=SMALL, large=LARGE, duplicate=LARGE)})
    prunes = edits({FILE: BOTH}, appeals=[{"test": "test_duplicate", "reason": "It repeats test_large."}])

    receipt = run(repo, grants("test_duplicate"), renames=[renames], prunes=[prunes])

    assert_clean_and_reproducible(repo, receipt)


def test_the_users_own_change_to_a_test_stands(tmp_path):
    repo = with_rounds(tmp_path, SHOP, moves="", explains="")
    answers = {
        "round:moves": [edits({FILE: None, "tests/test_moved.py": BOTH}) | {"cost_usd": 1}],
        "round:explains": EXPLAINS,
    }
    chosen = options(tmp_path, answers, jobs=1, budget_usd=1, quality={"rounds": ["moves", "explains"]})
    git(repo, "switch", api.quality(repo, options=chosen).branch)
    commit(repo, {"fees.py": BROKEN_FEES, "tests/test_moved.py": LOOSENED}, "Charge for 100")
    git(repo, "switch", "main")

    receipt = api.resume(repo, options=api.Options(settings={"budget_usd": 2}))

    assert outcomes(receipt) == ["committed", "committed"]
    assert_clean_and_reproducible(repo, receipt)
