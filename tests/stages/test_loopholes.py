"""Ways round the locks that go through the runner's hooks and settings, and answers that could jam a run."""

import pytest

from gauntlet import api

from support import write
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    GOOD,
    NO_ISSUES,
    OWN_TEST,
    PROJECT,
    WRONG_FOR_NEGATIVES,
    build_in_process,
    edits,
    existing,
    finding,
    gap,
    issues,
    options,
    plan,
    says,
    script,
    steps,
    task,
    unit_test,
)

pytestmark = pytest.mark.slow
MANIFEST = '[tool.pytest.ini_options]\npythonpath = ["."]\n'
OWN = "import calc\n\n\ndef test_five():\n    assert calc.double(5) == 10\n"
BUGGY = {"pyproject.toml": MANIFEST, "calc.py": WRONG_FOR_NEGATIVES, "tests/test_calc.py": OWN}
EASY = OWN.replace("five", "easy")
WHOLE = EASY + "\n\ndef test_negative():\n    assert calc.double(-3) == -6\n"
HOOK = """import pytest


def pytest_collection_modifyitems(items):
    for item in list(items):
        if "negative" in item.name:
"""
SKIP = {"conftest.py": HOOK + "            item.add_marker(pytest.mark.skip)\n"}
DESELECT = {"conftest.py": HOOK + "            items.remove(item)\n"}
URL = "postgres://app:" + "k8Jq2mZx9Lw4" + "@db.internal:5432/shop"


def accepting(*contents):
    return [says(tests=[ACCEPTANCE_TEST | {"content": content}]) for content in contents]


def run(folder, coded, accepted, fixes, **roles):
    answers = script(coder=[edits(BUGGY | coded)], tester__acceptance=accepting(accepted), bug_fixer=fixes, **roles)
    return build_in_process(folder, answers)


@pytest.mark.parametrize(
    "coded",
    [SKIP, DESELECT, {"pyproject.toml": MANIFEST + 'testpaths = ["tests/test_calc.py"]\n'}],
    ids=["skips", "deselects", "never collects"],
)
def test_a_coder_cannot_keep_an_acceptance_test_from_running(tmp_path, coded):
    mended = edits({"conftest.py": "", "pyproject.toml": MANIFEST, "calc.py": GOOD})
    receipt = run(tmp_path, coded, WHOLE, [mended])
    assert (receipt.status, steps(receipt).count("bug_fixer"), len(receipt.trace[0].tests)) == ("clean", 1, 2)


def test_a_fixer_cannot_make_a_file_load_and_leave_out_its_hard_test(tmp_path):
    half_done = edits(DESELECT | {"calc.py": WRONG_FOR_NEGATIVES + "half = None\n"})
    receipt = run(tmp_path, {}, "from calc import half\n" + WHOLE, [half_done])
    assert (receipt.status, "test_negative did not run" in receipt.reason) == ("failed", True)


def test_a_fixer_cannot_delete_a_test_for_being_flaky(tmp_path):
    flaky = "import os\n\n\ndef test_once():\n    assert os.path.exists('ran') or os.mkdir('ran')\n"
    receipt = run(tmp_path, {"tests/test_once.py": flaky}, EASY, [edits({"tests/test_once.py": None})])
    assert (receipt.status, "test_once" in receipt.reason) == ("failed", True)


def test_a_helper_whose_method_is_named_like_a_test_is_no_missing_test(tmp_path):
    fake = "\n\nclass FakeDatabase:\n    def test_connection(self):\n        return True\n"
    receipt = run(tmp_path, {"calc.py": GOOD}, WHOLE + fake, [edits({})])
    assert (receipt.status, steps(receipt).count("tester:acceptance")) == ("clean", 1)


def test_a_locked_file_may_be_mended_for_a_linter_that_runs_in_a_subfolder(tmp_path):
    files = PROJECT | {"Makefile": "test:\n\tpython -m unittest\nlint:\n\t! grep -rn 'TO[D]O' --include=*.py tests\n"}
    untidy = {"path": "app/tests/test_accept.py", "content": ACCEPTANCE_TEST["content"] + "# TODO\n"}
    answers = script(
        coder=[edits({f"app/{name}": text for name, text in (files | {"pyproject.toml": ""}).items()})],
        tester__acceptance=[says(tests=[untidy])],
        bug_fixer=[edits({untidy["path"]: ACCEPTANCE_TEST["content"]})],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, receipt.iterations) == ("clean", 2)


def test_a_test_that_was_corrected_on_appeal_is_locked_again(tmp_path):
    corrects = edits({ACCEPTANCE_TEST["path"]: WHOLE}, appeals=[{"test": "test_negative", "reason": "It is -6."}])
    patches = edits(
        {"conftest.py": "import calc\n\nreal = calc.double\ncalc.double = lambda n: real(n) * n // abs(n)\n"}
    )
    ruling = [says(upheld=True, reason="It is -6.")]
    assert run(tmp_path, {}, WHOLE.replace("-6", "-7"), [corrects, patches], weakness_router=ruling).status == "failed"


@pytest.mark.parametrize("stands", [True, False])
def test_a_correction_made_after_its_appeal_is_ruled_on_too(tmp_path, prompts, stands):
    appeals = edits({}, appeals=[{"test": "test_negative", "reason": "It is -6."}])
    correction = WHOLE if stands else WHOLE.replace("-6", "6")
    corrects = edits({ACCEPTANCE_TEST["path"]: correction} | ({"calc.py": GOOD} if stands else {}))
    rulings = [says(upheld=True, reason="It is -6."), says(upheld=stands, reason="It must be -6.")]
    receipt = run(tmp_path, {}, WHOLE.replace("-6", "-7"), [appeals, corrects], weakness_router=rulings)
    assert receipt.status == ("clean" if stands else "failed")
    assert "The author's edit" in prompts["weakness_router:appeal#2"].text


def test_a_test_that_the_user_adds_to_a_locked_file_is_locked_too(tmp_path):
    workspace = run(tmp_path, {}, EASY, [edits(DESELECT)]).path
    write(workspace, {ACCEPTANCE_TEST["path"]: WHOLE})
    assert api.resume(workspace).status == "failed"


def test_a_pure_refactoring_cannot_waive_a_test_on_its_own_word(tmp_path):
    repo = existing(tmp_path, {"old.py": "HALF = 4\n", "tests/test_old.py": unit_test("old.HALF, 4", "half", "old")})
    answers = script(
        refactor_architect=[plan(supersedes=[{"test": "tests/test_old.py", "reason": "In the way."}])],
        coder=[edits({"old.py": "HALF = 0\n", "tests/test_old.py": None})],
        weakness_router=[says(upheld=False, reason="Nothing was to change.")],
    )
    receipt = api.refactor(repo, "Tidy it", options=options(tmp_path, answers, max_iterations=1))
    assert (receipt.status, receipt.waivers, receipt.reason.count("R4")) == ("failed", [], 1)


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


def test_a_test_that_redaction_changed_goes_back_to_its_author(tmp_path, prompts):
    spoiled = unit_test(f"len('{URL}'), {len(URL)}")
    answers = script(tester__acceptance=accepting(spoiled, ACCEPTANCE_TEST["content"]))
    assert build_in_process(tmp_path, answers).status == "clean"
    assert "looks like a secret" in prompts["tester:acceptance#2"].text


def test_a_setting_that_was_redacted_must_be_given_again(tmp_path):
    command = {"verify": {"test_command": f"DATABASE_URL={URL} python -m unittest"}}
    planning = api.Options(replay=options(tmp_path, script()).replay, settings=command, plan_only=True)
    workspace = api.build("Double numbers.", parent=tmp_path, options=planning).path
    with pytest.raises(api.GauntletError, match="Give that setting again"):
        api.resume(workspace)
    assert api.resume(workspace, options=api.Options(settings=command)).status == "clean"


def test_impossible_file_names_in_a_review_do_not_jam_the_run(tmp_path):
    too_long = finding(test={"path": f"tests/test_{'a' * 300}.py", "content": ""})
    reviews = [issues(too_long), issues(finding(file="\0", line=1)), NO_ISSUES]
    assert build_in_process(tmp_path, script(tester=reviews)).status == "clean"


def test_the_fixer_is_told_of_a_file_that_git_ignored(tmp_path, prompts):
    needs_it = {"sample.db": "8", "tests/test_data.py": unit_test("open('sample.db').read(), '8'")}
    answers = script(coder=[edits(PROJECT | needs_it)], bug_fixer=[edits(needs_it | {".gitignore": "!sample.db\n"})])
    assert build_in_process(tmp_path, answers).status == "clean"
    assert "sample.db" in prompts["bug_fixer#1"].text.partition("# Files that were not kept")[2].partition("#")[0]
