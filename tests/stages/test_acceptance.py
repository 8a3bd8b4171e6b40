"""The Tester's acceptance tests are added beside the code, and go back once if they are faulty."""

import pytest

from support import git
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    GOOD,
    OWN_TEST,
    accepting,
    build_in_process,
    edits,
    gap,
    plan,
    says,
    script,
    task,
    unit_test,
)

pytestmark = pytest.mark.slow
SOUND = ACCEPTANCE_TEST["content"]


def test_an_acceptance_test_never_replaces_a_coders_file(tmp_path):
    same_path = ACCEPTANCE_TEST | {"path": "tests/test_calc.py"}
    receipt = build_in_process(tmp_path, script(tester__acceptance=[says(tests=[same_path])]))
    assert {test.file for test in receipt.verification.tests} == {"tests/test_calc.py", "tests/test_calc_2.py"}


@pytest.mark.parametrize(
    "faulty",
    [
        pytest.param("import nowhere\n", id="does not load"),
        pytest.param(unit_test("calc.twice(4), 8"), id="uses a name outside the interface"),
    ],
)
def test_a_faulty_acceptance_test_goes_back_with_the_code_in_view_and_costs_no_fix(tmp_path, prompts, faulty):
    receipt = build_in_process(tmp_path, script(tester__acceptance=accepting(faulty, SOUND)))

    assert receipt.status == "clean", receipt.reason
    assert receipt.iterations == 1
    assert len(receipt.trace[0].tests) == 1
    assert "calc.py" in prompts["tester:acceptance#2"].files


def test_a_test_that_redaction_changed_goes_back_to_the_tester(tmp_path, prompts):
    url = "postgres://app:" + "k8Jq2mZx9Lw4" + "@db.internal:5432/shop"
    with_a_secret = unit_test(f"len('{url}'), {len(url)}")

    receipt = build_in_process(tmp_path, script(tester__acceptance=accepting(with_a_secret, SOUND)))

    assert receipt.status == "clean", receipt.reason
    assert "looks like a secret" in prompts["tester:acceptance#2"].text


def test_a_file_that_is_still_not_a_test_on_its_second_try_is_dropped(tmp_path):
    notes = {"path": "notes.txt", "content": "Try it by hand."}

    receipt = build_in_process(tmp_path, script(tester__acceptance=[says(tests=[ACCEPTANCE_TEST, notes])]))

    assert receipt.status == "clean", receipt.reason
    assert "notes.txt" not in git(receipt.path, "ls-files")
    assert "were dropped: notes.txt" in "\n".join(receipt.notices)


def test_a_new_interface_replaces_the_acceptance_tests(tmp_path):
    def renamed(text):
        return text.replace("double", "twice")

    answers = script(
        architect=[plan(), plan(task("T1"), task("T2"), interface="calc.twice(n)")],
        tester__acceptance=accepting(SOUND, renamed(SOUND)),
        coder__T2=[edits({"calc.py": renamed(GOOD), "tests/test_calc.py": renamed(OWN_TEST)})],
        qa=[gap(), APPROVE],
        weakness_router=[says(remedy="replan", text="The name is wrong.")],
    )

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    assert len(receipt.trace[0].tests) == 1
