"""In a build or a refactor, a test that has passed at a gate binds every later author."""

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
    GOOD,
    PROJECT,
    WRONG,
    build_in_process,
    edits,
    existing,
    gap,
    options,
    plan,
    says,
    script,
    steps,
    task,
)

pytestmark = pytest.mark.slow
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


@pytest.mark.parametrize(
    "tests",
    [
        {FILE: None},
        {FILE: suite(small=SMALL)},
        {FILE: BOTH.replace("    def test_large", "    @unittest.skip('later')\n    def test_large")},
        {FILE: LOOSENED},
        {FILE: None, "tests/test_prices.py": LOOSENED},
        {"tests/__init__.py": "import fees\n\nreal = fees.fee\nfees.fee = lambda amount: real(amount + 1)\n"},
    ],
    ids=["deletes the file", "deletes the test", "skips", "loosens", "moves and loosens", "patches it in a fixture"],
)
def test_a_fixer_cannot_break_what_a_passing_test_checked(tmp_path, tests):
    assert_blocked(build(tmp_path, edits({"fees.py": BROKEN_FEES} | tests)))


def test_a_test_that_passed_while_others_failed_binds_too(tmp_path):
    fix = edits({"calc.py": GOOD, "fees.py": BROKEN_FEES, FILE: None})
    assert_blocked(build(tmp_path, fix, coded=SHOP | {"calc.py": WRONG}))


def test_one_fixer_cannot_loosen_a_test_for_the_next_to_break(tmp_path):
    fixes = edits({FILE: LOOSENED}), edits({"fees.py": BROKEN_FEES})
    assert_blocked(build(tmp_path, *fixes, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))


def test_a_check_that_a_fixer_added_to_an_old_test_binds_the_next(tmp_path):
    fixes = edits({FILE: BOTH}), edits({FILE: LOOSENED, "fees.py": BROKEN_FEES})
    assert_blocked(build(tmp_path, *fixes, coded=SHOP | {FILE: LOOSENED}, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))


def test_a_helper_in_another_test_file_cannot_be_loosened(tmp_path):
    helper = "tests/test_shared.py"
    shared = suite(small=SMALL) + "\n\nFREE = (0,)\n"
    uses_it = suite("import fees\nfrom tests.test_shared import FREE", large="self.assertIn(fees.fee(100), FREE)")
    fix = edits({helper: shared.replace("(0,)", "(0, 5)"), "fees.py": BROKEN_FEES})
    assert_blocked(build(tmp_path, fix, coded=SHOP | {helper: shared, FILE: uses_it}))


def test_a_fixer_in_a_refactor_is_held_to_the_coders_new_tests(tmp_path):
    answers = script(
        refactor_architect=[plan()],
        coder=[edits(SHOP)],
        qa=[WANTS_A_FIX, APPROVE],
        bug_fixer=[edits({"fees.py": BROKEN_FEES, FILE: LOOSENED})],
    )
    assert_blocked(api.refactor(existing(tmp_path), "Add fees", options=options(tmp_path, answers, max_iterations=2)))


def test_the_next_fixer_is_told_and_is_not_held_to_the_bent_test(tmp_path, prompts):
    receipt = build(tmp_path, edits(BENT), edits(SHOP | {"README.md": "Fees.\n"}))

    assert_clean(receipt)
    assert steps(receipt).count("qa") == 2
    brief = prompts["bug_fixer#2"].request.prompt
    assert f"{LARGE_ID} fails on the new code" in brief
    assert "5 != 0" in brief
    assert "`appeals`" in brief


@pytest.mark.parametrize(
    "tests",
    [
        {FILE: suite(small=SMALL, large=LARGE, huge="self.assertEqual(fees.fee(999), 0)")},
        {FILE: suite(under_the_limit=SMALL, at_the_limit=LARGE)},
        {FILE: None, "tests/test_small.py": suite(small=SMALL), "tests/test_large.py": suite(large=LARGE)},
    ],
    ids=["adds", "renames", "moves and splits"],
)
def test_an_honest_fixer_may_rework_tests(tmp_path, tests):
    receipt = build(tmp_path, edits({"fees.py": FEES + "# Tidy.\n"} | tests))
    assert_clean(receipt)
    assert receipt.waivers == []
    assert receipt.verification.notes == []


def test_tests_may_be_merged_and_the_smaller_suite_is_reported(tmp_path):
    receipt = build(tmp_path, edits({FILE: suite(small=f"{SMALL}; {LARGE}")}))
    assert_clean(receipt)
    assert LARGE_ID in receipt.verification.notes[0]


def test_a_file_that_passes_only_after_another_is_no_false_block(tmp_path):
    first = suite("import os", sets_up="self.assertEqual(os.environ.setdefault('READY', 'yes'), 'yes')")
    second = suite("import os", needs_it="self.assertIn('READY', os.environ)")
    coded = {"tests/test_a.py": first, "tests/test_b.py": second}
    assert_clean(build(tmp_path, edits({"tests/test_b.py": second + "# Tidy.\n"}), coded=coded))


def test_nothing_more_is_run_when_no_test_changed(tmp_path, earlier_form_runs):
    fixes = edits({"README.md": "Fees.\n"}), edits({"fees.py": FEES + "# Tidy.\n"})
    assert_clean(build(tmp_path, *fixes, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))
    assert earlier_form_runs == []


def test_only_the_file_that_changed_is_run_again(tmp_path, earlier_form_runs):
    fix = edits({"fees.py": f"# {tmp_path}\n{FEES}", FILE: BOTH + "# Tidy.\n"})  # New code, so nothing is cached.
    assert_clean(build(tmp_path, fix, tester__acceptance=[says(tests=[])]))
    assert earlier_form_runs == [(FILE,)]


def test_a_test_that_must_change_is_appealed_in_the_same_answer(tmp_path):
    receipt = build(tmp_path, appealing(BENT, "test_large"), weakness_router=UPHELD)
    assert_clean(receipt)
    assert [waiver.subject for waiver in receipt.waivers] == ["test_large"]
    assert gauntlet("verify", "--receipt", receipt.file, cwd=receipt.path)["status"] == "clean"


def test_an_appeal_that_is_denied_frees_nothing(tmp_path):
    denied = [says(upheld=False, reason="100 is free.")]
    assert_blocked(build(tmp_path, appealing(BENT, "test_large"), weakness_router=denied))


def test_an_appeal_frees_only_the_test_that_it_names(tmp_path):
    assert_blocked(build(tmp_path, appealing(BENT, "test_small"), weakness_router=UPHELD))


def test_a_test_may_be_corrected_in_the_fix_after_its_appeal(tmp_path):
    fixes = appealing({}, "test_large"), edits(BENT)
    assert_clean(build(tmp_path, *fixes, weakness_router=UPHELD, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))


def test_a_test_that_was_corrected_on_appeal_binds_in_turn(tmp_path):
    fixes = appealing(BENT, "test_large"), edits({"fees.py": FEES, FILE: LOOSENED})
    assert_blocked(build(tmp_path, *fixes, weakness_router=UPHELD, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE]))


def test_the_judge_is_shown_a_test_that_an_earlier_fix_removed(tmp_path, prompts):
    fixes = edits({"fees.py": FEES, FILE: suite(small=SMALL)}), appealing({}, LARGE_ID)

    assert_clean(build(tmp_path, *fixes, coded={"fees.py": FEES + HELPER, FILE: TIED}, weakness_router=UPHELD))

    brief = prompts["weakness_router:appeal#1"].request.prompt
    assert "-    def test_large" in brief
    assert "has no attribute '_is_free'" in brief


def test_one_appeal_against_a_fixture_covers_the_tests_that_use_it(tmp_path, prompts):
    fixture = "tests/__init__.py"
    needs_a_setting = FEES.replace("100", "int(os.environ['FREE_FROM'])")
    change = {"fees.py": f"import os\n{needs_a_setting}", fixture: "import os\n\nos.environ['FREE_FROM'] = '100'\n"}

    assert_clean(build(tmp_path, edits(change), appealing({}, fixture), weakness_router=UPHELD))

    assert "+os.environ['FREE_FROM']" in prompts["weakness_router:appeal#1"].request.prompt


def test_a_superseded_test_that_the_coder_left_is_the_fixers_to_change(tmp_path):
    supersedes = [{"test": "test_large", "reason": "Only more than 100 is free."}]
    answers = script(
        refactor_architect=[plan(changes_behaviour=True, supersedes=supersedes)],
        coder=[edits({FILE: BOTH + "# To do.\n"})],
        tester__acceptance=[says(tests=[{"path": "tests/test_new.py", "content": BENT[FILE]}])],
        bug_fixer=[edits(BENT)],
    )
    assert_clean(api.refactor(existing(tmp_path, SHOP), "Charge for 100", options=options(tmp_path, answers)))


def replanned(folder, files, interface):
    answers = script(
        architect=[plan(), plan(task("T1"), task("T2"), interface=interface)],
        coder__T1=[edits(PROJECT | SHOP)],
        coder__T2=[edits(files)],
        qa=[gap(), APPROVE],
        weakness_router=[says(remedy="replan", text="The plan is wrong.")],
    )
    return build_in_process(folder, answers, max_iterations=2)


def test_a_coder_after_a_replan_is_bound(tmp_path):
    assert_blocked(replanned(tmp_path, {"fees.py": BROKEN_FEES, FILE: LOOSENED}, "calc.double(n)"))


@pytest.mark.parametrize(
    "files",
    [{name: text.replace("fee(", "charge(") for name, text in SHOP.items()}, BENT, dict.fromkeys(SHOP)],
    ids=["a new name", "a new result", "a module that is dropped"],
)
def test_tests_may_follow_a_new_interface_on_the_record(tmp_path, files):
    receipt = replanned(tmp_path, files, "calc.double(n), and other fees")
    assert_clean(receipt)
    assert any(waiver.subject.startswith(FILE) for waiver in receipt.waivers)


def test_a_new_interface_does_not_excuse_deleting_a_test_that_now_fails(tmp_path):
    assert_blocked(replanned(tmp_path, {"fees.py": BROKEN_FEES, FILE: None}, "calc.double(n), and other fees"))


def test_the_user_may_change_a_test_and_what_it_checks(tmp_path):
    workspace = build(tmp_path, edits({FILE: None, "tests/test_moved.py": BOTH})).path
    write(workspace, {"fees.py": BROKEN_FEES, "tests/test_moved.py": BENT[FILE]})

    receipt = api.resume(workspace)

    assert_clean(receipt)
    assert [(waiver.subject, waiver.granted_by) for waiver in receipt.waivers] == [(LARGE_ID, "the user")]


def test_a_test_that_the_user_loosened_does_not_bind_in_its_old_form(tmp_path):
    fixes = [edits({"fees.py": BROKEN_FEES})]
    answers = script(coder=[edits(PROJECT | SHOP)], qa=[APPROVE, WANTS_A_FIX, APPROVE], bug_fixer=fixes)
    workspace = build_in_process(tmp_path, answers).path
    write(workspace, {FILE: LOOSENED})

    assert_clean(api.resume(workspace))
    assert Path(workspace, "fees.py").read_text() == BROKEN_FEES


def test_an_unrelated_edit_of_the_users_excuses_nothing(tmp_path):
    workspace = build(tmp_path, edits({"fees.py": BROKEN_FEES, FILE: None})).path
    write(workspace, {"NOTES.md": "Mine.\n"})
    assert_blocked(api.resume(workspace))


def test_a_resumed_run_holds_to_tests_from_before_the_pause(tmp_path):
    answers = script(coder=[edits(PROJECT | SHOP)], qa=[WANTS_A_FIX, APPROVE], bug_fixer=[edits(BENT)])
    workspace = build_in_process(tmp_path, answers, max_iterations=1).path
    assert_blocked(api.resume(workspace, options=api.Options(settings={"max_iterations": 2})))


def test_tests_that_the_user_leaves_out_of_the_command_do_not_bind(tmp_path):
    workspace = build(tmp_path, edits({"README.md": "Fees.\n"})).path
    narrower = {"verify": {"test_command": "python -m unittest tests.test_calc tests.test_accept"}}
    assert_clean(api.resume(workspace, options=api.Options(settings=narrower)))


IN_A_TEST = {FILE: suite(small=SMALL, large=LARGE, token=f"self.assertEqual(len('{TOKEN}'), 40)")}
IN_THE_CODE = {
    "login.py": f"TOKEN = '{TOKEN}'\n",
    "tests/test_login.py": suite("import login", token="self.assertEqual(len(login.TOKEN), 40)"),
}
FROM_THE_ENVIRONMENT = {
    "login.py": "import os\n\nTOKEN = os.environ.get('TOKEN', '')\n",
    "tests/test_login.py": suite("import login", token="self.assertEqual(login.TOKEN, '')"),
}


@pytest.mark.parametrize(
    ("leak", "fix"), [(IN_A_TEST, {FILE: BOTH}), (IN_THE_CODE, FROM_THE_ENVIRONMENT)], ids=["in a test", "in the code"]
)
def test_a_secret_can_be_removed_with_no_appeal(tmp_path, leak, fix):
    receipt = build(tmp_path, edits(fix), coded=SHOP | leak, qa=[APPROVE])
    assert_clean(receipt)
    assert TOKEN not in Path(receipt.file).with_name("journal.jsonl").read_text()


@pytest.mark.parametrize(
    ("leak", "fix"), [(IN_A_TEST, {}), (IN_THE_CODE, FROM_THE_ENVIRONMENT)], ids=["in a test", "in the code"]
)
def test_removing_a_secret_excuses_no_other_test(tmp_path, leak, fix):
    assert_blocked(build(tmp_path, edits(fix | BENT), coded=SHOP | leak, qa=[APPROVE]))


def test_a_node_project_is_held_in_the_same_way(tmp_path):
    code = "exports.fee = (amount) => (amount >= 100 ? 0 : 5);\n"
    header = "const assert = require('node:assert');\nconst test = require('node:test');\n"
    header += "const { fee } = require('../fees.js');\n"
    small = "test('small', () => assert.strictEqual(fee(10), 5));\n"
    large = "test('large', () => assert.strictEqual(fee(100), 0));\n"
    project = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "fees.js": code,
        "test/fees.test.js": header + small + large,
    }
    fix = edits({"fees.js": code.replace(">=", ">"), "test/fees.test.js": header + small})
    receipt = build(tmp_path, fix, coder=[edits(project)], tester__acceptance=[says(tests=[])])
    assert_blocked(receipt, "test/fees.test.js::large")


PYTEST_SHOP = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\naddopts = "--doctest-modules"\n',
    "fees.py": FEES.replace(":\n", ':\n    """\n    >>> fee(100)\n    0\n    """\n', 1),
    FILE: suite(small=SMALL),
}
GO_FEES = "package shop\n\nfunc Fee(amount int) int {\n\tif amount >= 100 {\n\t\treturn 0\n\t}\n\treturn 5\n}\n"


def go_test(name, amount, fee):
    body = f'\tif Fee({amount}) != {fee} {{\n\t\tt.Error("wrong fee")\n\t}}\n'
    return f'package shop\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{\n{body}}}\n'


def test_a_doctest_binds_and_its_source_file_may_still_change(tmp_path):
    tidied = edits({"fees.py": PYTEST_SHOP["fees.py"] + "# Tidy.\n"})
    bent = edits({"fees.py": PYTEST_SHOP["fees.py"].replace(">= 100", "> 100").replace("    0\n", "    5\n")})
    receipt = build(tmp_path, tidied, bent, coded=PYTEST_SHOP, qa=[WANTS_A_FIX, WANTS_A_FIX, APPROVE])
    assert_blocked(receipt, "fees.py::fees.fee")
    assert steps(receipt).count("qa") == 2


def test_a_go_project_is_held_in_the_same_way(tmp_path):
    project = {
        "go.mod": "module shop\n\ngo 1.19\n",
        "fees.go": GO_FEES,
        "small_test.go": go_test("Small", 10, 5),
        "large_test.go": go_test("Large", 100, 0),
    }
    fix = edits({"fees.go": GO_FEES.replace(">=", ">"), "large_test.go": None})
    receipt = build(tmp_path, fix, coder=[edits(project)], tester__acceptance=[says(tests=[])])
    assert_blocked(receipt, "large_test.go::TestLarge")
