"""Reading a receipt, and checking it against a fresh verification."""

import json

import pytest

from gauntlet.core.records.evidence import Verification
from gauntlet.core.status import GauntletError
from gauntlet.delivery.recheck import compare, read_receipt

from support.delivery import full_receipt

TREE = "a" * 40
ONE_PASSED = {"id": "one", "outcome": "passed"}


def verification(**changes):
    tests = [ONE_PASSED, {"id": "two", "outcome": "passed"}]
    values = {"tree": TREE, "base": "b" * 40, "probed": True, "tests": tests, "tools": {"python": "3.11"}}
    return Verification(**values | changes)


def approvals(tree=TREE):
    gate = {"iteration": 1, "tree": tree, "verdict": "APPROVE", "passed": True}
    return [{"role": role, **gate} for role in ("tester", "security", "qa")]


def clean_receipt(**changes):
    return full_receipt(
        **{"status": "clean", "verification": verification(), "gates": approvals(), "cases": [], "trace": []} | changes
    )


def test_a_check_says_what_it_saw_again_and_what_it_only_repeats():
    check = compare(clean_receipt(), verification(tools={"python": "3.13"}))
    assert check.status == "clean", check.reason
    assert "R1 passed: 2 passed, 0 failed, 0 skipped." in check.rerun
    assert "Security's verdict, APPROVE, is a model's opinion." in check.opinions
    assert check.differences == ["python was 3.11, and is 3.13 here."]


@pytest.mark.parametrize(
    ("fresh", "status"),
    [
        (verification(tree="c" * 40), "failed"),
        (verification(blocks=[{"rule": "R3", "title": "No mutant was killed"}]), "failed"),
        (verification(tests=[ONE_PASSED]), "failed"),
        (verification(tests=[ONE_PASSED, {"id": "two", "outcome": "skipped"}]), "not_reviewed"),
        (verification(probed=False), "not_reviewed"),
        (verification(base=None), "not_reviewed"),
    ],
)
def test_evidence_that_does_not_reproduce_is_not_clean(fresh, status):
    check = compare(clean_receipt(), fresh)
    assert check.status == status, check.reason


@pytest.mark.parametrize(
    "changes",
    [
        {"status": "failed"},
        {"verification": None},
        {"verification": verification(tree="c" * 40)},
        {"gates": approvals()[:2]},
        {"gates": approvals("c" * 40)},
        {"cases": full_receipt().cases},
        {"trace": [{"requirement": "R1", "text": "", "tasks": [], "tests": ["never ran"]}]},
    ],
)
def test_passing_tests_do_not_mend_a_receipt_that_was_not_clean(changes):
    check = compare(clean_receipt(**changes), verification())
    assert check.status == "failed", check.reason


def test_a_check_names_the_one_folder_that_a_receipt_is_about():
    assert "only services/a" in compare(clean_receipt(subfolder="services/a"), verification()).reason


def test_the_receipt_of_an_unfinished_run_is_not_blamed_on_the_code():
    check = compare(clean_receipt(status="paused", tree=None), verification())
    assert check.status == "not_reviewed", check.reason
    assert "ended paused" in check.reason


def test_a_receipt_is_read_back_even_when_an_editor_has_saved_it(tmp_path):
    path = tmp_path / "receipt.json"
    receipt = full_receipt("café")
    path.write_text(receipt.model_dump_json(indent=1), encoding="utf-8-sig", newline="\r\n")
    assert read_receipt(path) == receipt


@pytest.mark.parametrize(
    ("text", "message"), [("{", "not valid JSON"), ("{}", "not a receipt"), (json.dumps({"format": 2}), "Upgrade")]
)
def test_a_file_that_is_no_receipt_gets_a_message(tmp_path, text, message):
    (tmp_path / "receipt.json").write_text(text)
    with pytest.raises(GauntletError, match=message):
        read_receipt(tmp_path / "receipt.json")
