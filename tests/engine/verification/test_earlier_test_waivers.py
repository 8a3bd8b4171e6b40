from pathlib import Path

import pytest

from gauntlet import api

from support import gauntlet, write
from support.earlier_tests import (
    BOTH,
    BROKEN_FEES,
    FEES,
    FILE,
    HELPER,
    LARGE,
    LOOSENED,
    SHOP,
    SMALL,
    TIED,
    suite,
)
from support.loop import (
    APPROVE,
    PROJECT,
    build_in_process,
    edits,
    existing,
    gap,
    options,
    plan,
    says,
    script,
    task,
)

LARGE_ID = f"{FILE}::Test::test_large"
WANTS_A_FIX = says(verdict="BLOCK", summary="Look again.")
UPHELD = [says(upheld=True, reason="The request leaves it open.")]
BENT = {"fees.py": BROKEN_FEES, FILE: suite(small=SMALL, large="self.assertEqual(fees.fee(100), 5)")}
TOKEN = "ghp_" + "x7Kq2Lm9Zp4Rt8Vw1Yb6Nc3Df5Gh0JsAe2Uo"


def appealing(files, test):
    return edits(files, appeals=[{"test": test, "reason": "It must change."}])


def build(folder, *fixes, coded=SHOP, **roles):
    """QA asks for one fix. The run has room to judge each of `fixes`, and no more."""
    defaults = {"coder": [edits(PROJECT | coded)], "bug_fixer": list(fixes), "qa": [WANTS_A_FIX, APPROVE]}
    return build_in_process(folder, script(**defaults | roles), max_iterations=len(fixes) + 1)


def assert_clean(receipt):
    assert receipt.status == "clean", receipt.reason


def assert_blocked(receipt, subject=LARGE_ID):
    assert receipt.status == "failed"
    assert f"R4: {subject} " in receipt.reason
    assert "passed earlier in this run" in receipt.reason


def replanned(folder, files, interface):
    answers = script(
        architect=[plan(), plan(task("T1"), task("T2"), interface=interface)],
        coder__T1=[edits(PROJECT | SHOP)],
        coder__T2=[edits(files)],
        qa=[gap(), APPROVE],
        weakness_router=[says(remedy="replan", text="The plan is wrong.")],
    )
    return build_in_process(folder, answers, max_iterations=2)


IN_A_TEST = {FILE: suite(small=SMALL, large=LARGE, token=f"self.assertEqual(len('{TOKEN}'), 40)")}
IN_THE_CODE = {
    "login.py": f"TOKEN = '{TOKEN}'\n",
    "tests/test_login.py": suite("import login", token="self.assertEqual(len(login.TOKEN), 40)"),
}
FROM_THE_ENVIRONMENT = {
    "login.py": "import os\n\nTOKEN = os.environ.get('TOKEN', '')\n",
    "tests/test_login.py": suite("import login", token="self.assertEqual(login.TOKEN, '')"),
}


@pytest.mark.slow
def test_a_test_that_must_change_is_appealed_in_the_same_answer(tmp_path):
    receipt = build(tmp_path, appealing(BENT, "test_large"), weakness_router=UPHELD)
    assert_clean(receipt)
    assert [waiver.subject for waiver in receipt.waivers] == ["test_large"]
    assert gauntlet("verify", "--receipt", receipt.file, cwd=receipt.path)["status"] == "clean"


@pytest.mark.slow
def test_an_appeal_that_is_denied_frees_nothing(tmp_path):
    denied = [says(upheld=False, reason="100 is free.")]
    assert_blocked(build(tmp_path, appealing(BENT, "test_large"), weakness_router=denied))


@pytest.mark.slow
def test_an_appeal_frees_only_the_test_that_it_names(tmp_path):
    assert_blocked(build(tmp_path, appealing(BENT, "test_small"), weakness_router=UPHELD))


@pytest.mark.slow
def test_a_test_may_be_corrected_in_the_fix_after_its_appeal(tmp_path):
    fixes = appealing({}, "test_large"), edits(BENT)
    assert_clean(build(tmp_path, *fixes, weakness_router=UPHELD, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))


@pytest.mark.slow
def test_a_test_that_was_corrected_on_appeal_binds_in_turn(tmp_path):
    fixes = appealing(BENT, "test_large"), edits({"fees.py": FEES, FILE: LOOSENED})
    assert_blocked(build(tmp_path, *fixes, weakness_router=UPHELD, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))


@pytest.mark.slow
def test_the_judge_is_shown_a_test_that_an_earlier_fix_removed(tmp_path, prompts):
    fixes = edits({"fees.py": FEES, FILE: suite(small=SMALL)}), appealing({}, LARGE_ID)

    assert_clean(build(tmp_path, *fixes, coded={"fees.py": FEES + HELPER, FILE: TIED}, weakness_router=UPHELD))

    brief = prompts["weakness_router:appeal#1"].request.prompt
    assert "-    def test_large" in brief
    assert "has no attribute '_is_free'" in brief


@pytest.mark.slow
def test_one_appeal_against_a_fixture_covers_the_tests_that_use_it(tmp_path, prompts):
    fixture = "tests/__init__.py"
    needs_a_setting = FEES.replace("100", "int(os.environ['FREE_FROM'])")
    change = {"fees.py": f"import os\n{needs_a_setting}", fixture: "import os\n\nos.environ['FREE_FROM'] = '100'\n"}

    assert_clean(build(tmp_path, edits(change), appealing({}, fixture), weakness_router=UPHELD))

    assert "+os.environ['FREE_FROM']" in prompts["weakness_router:appeal#1"].request.prompt


@pytest.mark.slow
def test_a_superseded_test_that_the_coder_left_is_the_fixers_to_change(tmp_path):
    supersedes = [{"test": "test_large", "reason": "Only more than 100 is free."}]
    answers = script(
        refactor_architect=[plan(changes_behaviour=True, supersedes=supersedes)],
        coder=[edits({FILE: BOTH + "# To do.\n"})],
        tester__acceptance=[says(tests=[{"path": "tests/test_new.py", "content": BENT[FILE]}])],
        bug_fixer=[edits(BENT)],
    )
    assert_clean(api.refactor(existing(tmp_path, SHOP), "Charge for 100", options=options(tmp_path, answers)))


@pytest.mark.slow
def test_a_coder_after_a_replan_is_bound(tmp_path):
    assert_blocked(replanned(tmp_path, {"fees.py": BROKEN_FEES, FILE: LOOSENED}, "calc.double(n)"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [{name: text.replace("fee(", "charge(") for name, text in SHOP.items()}, BENT, dict.fromkeys(SHOP)],
    ids=["a new name", "a new result", "a module that is dropped"],
)
def test_tests_may_follow_a_new_interface_on_the_record(tmp_path, files):
    receipt = replanned(tmp_path, files, "calc.double(n), and other fees")
    assert_clean(receipt)
    assert any(waiver.subject.startswith(FILE) for waiver in receipt.waivers)


@pytest.mark.slow
def test_a_new_interface_does_not_excuse_deleting_a_test_that_now_fails(tmp_path):
    assert_blocked(replanned(tmp_path, {"fees.py": BROKEN_FEES, FILE: None}, "calc.double(n), and other fees"))


@pytest.mark.slow
def test_the_user_may_change_a_test_and_what_it_checks(tmp_path):
    workspace = build(tmp_path, edits({FILE: None, "tests/test_moved.py": BOTH})).path
    write(workspace, {"fees.py": BROKEN_FEES, "tests/test_moved.py": BENT[FILE]})

    receipt = api.resume(workspace)

    assert_clean(receipt)
    assert [(waiver.subject, waiver.granted_by) for waiver in receipt.waivers] == [(LARGE_ID, "the user")]


@pytest.mark.slow
def test_a_test_that_the_user_loosened_does_not_bind_in_its_old_form(tmp_path):
    fixes = [edits({"fees.py": BROKEN_FEES})]
    answers = script(coder=[edits(PROJECT | SHOP)], qa=[APPROVE, WANTS_A_FIX, APPROVE], bug_fixer=fixes)
    workspace = build_in_process(tmp_path, answers).path
    write(workspace, {FILE: LOOSENED})

    assert_clean(api.resume(workspace))
    assert Path(workspace, "fees.py").read_text() == BROKEN_FEES


@pytest.mark.slow
def test_an_unrelated_edit_of_the_users_excuses_nothing(tmp_path):
    workspace = build(tmp_path, edits({"fees.py": BROKEN_FEES, FILE: None})).path
    write(workspace, {"NOTES.md": "Mine.\n"})
    assert_blocked(api.resume(workspace))


@pytest.mark.slow
def test_tests_that_the_user_leaves_out_of_the_command_do_not_bind(tmp_path):
    workspace = build(tmp_path, edits({"README.md": "Fees.\n"})).path
    narrower = {"verify": {"test_command": "python -m unittest tests.test_calc tests.test_accept"}}
    assert_clean(api.resume(workspace, options=api.Options(settings=narrower)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leak", "fix"), [(IN_A_TEST, {FILE: BOTH}), (IN_THE_CODE, FROM_THE_ENVIRONMENT)], ids=["in a test", "in the code"]
)
def test_a_secret_can_be_removed_with_no_appeal(tmp_path, leak, fix):
    receipt = build(tmp_path, edits(fix), coded=SHOP | leak, qa=[APPROVE])
    assert_clean(receipt)
    assert TOKEN not in Path(receipt.file).with_name("journal.jsonl").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leak", "fix"), [(IN_A_TEST, {}), (IN_THE_CODE, FROM_THE_ENVIRONMENT)], ids=["in a test", "in the code"]
)
def test_removing_a_secret_excuses_no_other_test(tmp_path, leak, fix):
    assert_blocked(build(tmp_path, edits(fix | BENT), coded=SHOP | leak, qa=[APPROVE]))
