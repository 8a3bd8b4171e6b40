import pytest

from support import git
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    GOOD,
    OWN_TEST,
    build_in_process,
    edits,
    gap,
    plan,
    says,
    script,
    task,
    unit_test,
)

URL = "postgres://app:" + "k8Jq2mZx9Lw4" + "@db.internal:5432/shop"


def accepting(*contents):
    return [says(tests=[ACCEPTANCE_TEST | {"content": content}]) for content in contents]


@pytest.mark.slow
def test_an_acceptance_test_never_replaces_a_coders_file(tmp_path):
    clash = ACCEPTANCE_TEST | {"path": "tests/test_calc.py"}
    receipt = build_in_process(tmp_path, script(tester__acceptance=[says(tests=[clash])]))
    assert {test.file for test in receipt.verification.tests} == {"tests/test_calc.py", "tests/test_calc_2.py"}


@pytest.mark.slow
@pytest.mark.parametrize("content", ["import nowhere\n", unit_test("calc.twice(4), 8")])
def test_a_faulty_acceptance_test_goes_back_once_and_buys_no_fix(tmp_path, prompts, content):
    tries = [says(tests=[ACCEPTANCE_TEST | {"content": content}]), says(tests=[ACCEPTANCE_TEST])]
    receipt = build_in_process(tmp_path, script(tester__acceptance=tries))
    assert (receipt.status, receipt.iterations, len(receipt.trace[0].tests)) == ("clean", 1, 1)
    assert "calc.py" in prompts["tester:acceptance#2"].files


@pytest.mark.slow
def test_an_acceptance_file_that_is_still_no_test_on_its_second_try_is_dropped(tmp_path):
    notes = {"path": "notes.txt", "content": "Try it by hand."}
    receipt = build_in_process(tmp_path, script(tester__acceptance=[says(tests=[ACCEPTANCE_TEST, notes])]))
    assert (receipt.status, "notes.txt" in git(receipt.path, "ls-files")) == ("clean", False)
    assert any("were dropped: notes.txt" in notice for notice in receipt.notices)


@pytest.mark.slow
def test_a_new_interface_replaces_the_acceptance_tests(tmp_path):
    renamed = {"calc.py": GOOD, "tests/test_calc.py": OWN_TEST, "accepted": ACCEPTANCE_TEST["content"]}
    renamed = {name: text.replace("double", "twice") for name, text in renamed.items()}
    answers = script(
        architect=[plan(), plan(task("T1"), task("T2"), interface="calc.twice(n)")],
        tester__acceptance=accepting(ACCEPTANCE_TEST["content"], renamed.pop("accepted")),
        coder__T2=[edits(renamed)],
        qa=[gap(), APPROVE],
        weakness_router=[says(remedy="replan", text="The name is wrong.")],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, len(receipt.trace[0].tests)) == ("clean", 1)


@pytest.mark.slow
def test_a_test_that_redaction_changed_goes_back_to_its_author(tmp_path, prompts):
    spoiled = unit_test(f"len('{URL}'), {len(URL)}")
    answers = script(tester__acceptance=accepting(spoiled, ACCEPTANCE_TEST["content"]))
    assert build_in_process(tmp_path, answers).status == "clean"
    assert "looks like a secret" in prompts["tester:acceptance#2"].text
