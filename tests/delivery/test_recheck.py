import json

import pytest

from gauntlet.core.records.calls import Call
from gauntlet.core.records.evidence import Verification
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Entry, Store
from gauntlet.core.status import GauntletError
from gauntlet.delivery.recheck import compare, read_receipt
from gauntlet.delivery.replay_export import NOT_TEXT, replay_script

from support import repository
from support.delivery import full_receipt

TREE = "a" * 40


def seen(second="passed", **changes):
    tests = [{"id": "one", "outcome": "passed"}, *([{"id": "two", "outcome": second}] if second else [])]
    values = {"tree": TREE, "base": "b" * 40, "probed": True, "tests": tests, "tools": {"python": "3.11"}}
    return Verification(**values | changes)


def approvals(tree=TREE):
    gate = {"iteration": 1, "tree": tree, "verdict": "APPROVE", "passed": True}
    return [{"role": role, **gate} for role in ("tester", "security", "qa")]


def clean_receipt(**changes):
    return full_receipt(
        **{"status": "clean", "verification": seen(), "gates": approvals(), "cases": [], "trace": []} | changes
    )


def test_a_check_says_what_it_saw_again_and_what_it_only_repeats():
    check = compare(clean_receipt(), seen(tools={"python": "3.13"}))
    assert check.status == "clean"
    assert "R1 passed: 2 passed, 0 failed, 0 skipped." in check.rerun
    assert "Security's verdict, APPROVE, is a model's opinion." in check.opinions
    assert check.differences == ["python was 3.11, and is 3.13 here."]


@pytest.mark.parametrize(
    ("fresh", "status"),
    [
        (seen(tree="c" * 40), "failed"),
        (seen(blocks=[{"rule": "R3", "title": "Nothing noticed"}]), "failed"),
        (seen(second=None), "failed"),
        (seen(second="skipped"), "not_reviewed"),
        (seen(probed=False), "not_reviewed"),
        (seen(base=None), "not_reviewed"),
    ],
)
def test_evidence_that_does_not_reproduce_is_not_clean(fresh, status):
    assert compare(clean_receipt(), fresh).status == status


@pytest.mark.parametrize(
    "changes",
    [
        {"status": "failed"},
        {"verification": None},
        {"verification": seen(tree="c" * 40)},
        {"gates": approvals()[:2]},
        {"gates": approvals("c" * 40)},
        {"cases": full_receipt().cases},
        {"trace": [{"requirement": "R1", "text": "", "tasks": [], "tests": ["never ran"]}]},
    ],
)
def test_passing_tests_do_not_mend_a_receipt_that_was_not_clean(changes):
    assert compare(clean_receipt(**changes), seen()).status == "failed"


def test_a_check_names_the_one_folder_that_a_receipt_is_about():
    assert "only services/a" in compare(clean_receipt(subfolder="services/a"), seen()).reason


def test_the_receipt_of_an_unfinished_run_is_not_blamed_on_the_code():
    check = compare(clean_receipt(status="paused", tree=None), seen())
    assert check.status == "not_reviewed" and "ended paused" in check.reason


def test_a_receipt_is_read_back_even_when_an_editor_has_saved_it(tmp_path):
    path, receipt = tmp_path / "receipt.json", full_receipt("café")
    path.write_text(receipt.model_dump_json(indent=1), encoding="utf-8-sig", newline="\r\n")
    assert read_receipt(path) == receipt


@pytest.mark.parametrize(
    ("text", "message"), [("{", "not valid JSON"), ("{}", "not a receipt"), (json.dumps({"format": 2}), "Upgrade")]
)
def test_a_file_that_is_no_receipt_gets_a_message(tmp_path, text, message):
    (tmp_path / "receipt.json").write_text(text)
    with pytest.raises(GauntletError, match=message):
        read_receipt(tmp_path / "receipt.json")


def test_an_export_keeps_the_last_go_and_the_edits_of_a_call_that_was_cut_short(tmp_path):
    checkout = Checkout.find(repository(tmp_path / "repo", {"old": "x"}))
    store, start = Store(tmp_path / "store", checkout), checkout.resolve("HEAD")
    half = store.commit(store.edited(start, {"old": None, "a": b"1"}), [start], "Half")
    whole = store.commit(
        store.edited(half, {"b": b"\xff", "c": Entry("100755", store.add_blob(b"2"))}), [half], "Whole"
    )

    def call(attempt, redo, **values):
        step = {"role": "coder", "label": "T1", "attempt": attempt, "redo": redo}
        return Call(step=step, route=full_receipt().calls[0].route, started=0, seconds=1, **values)

    calls = [
        call(1, 0, answer="Clashed", before=start, after=half),
        call(1, 1, fault="turn limit", before=start, after=half),
        call(2, 1, answer="Done", before=half, after=whole, cost_usd=2),
    ]
    script, inexact = replay_script(calls, store, lambda text, path: text)
    files = {"old": None, "a": "1", "b": NOT_TEXT, "c": "2"}
    assert (script, inexact) == ({"coder:T1": [{"answer": "Done", "cost_usd": 2, "files": files}]}, ["b", "c"])
