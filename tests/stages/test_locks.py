import pytest

from gauntlet import api

from support import write
from support.loop import (
    ACCEPTANCE_TEST,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    PROJECT,
    WRONG,
    WRONG_FOR_NEGATIVES,
    build,
    build_in_process,
    edits,
    fates,
    finding,
    issues,
    says,
    script,
    steps,
    unit_test,
)

PROVEN = issues(finding(test=NEGATIVE_TEST))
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


def accepting(*contents):
    return [says(tests=[ACCEPTANCE_TEST | {"content": content}]) for content in contents]


def run(folder, coded, accepted, fixes, **roles):
    answers = script(coder=[edits(BUGGY | coded)], tester__acceptance=accepting(accepted), bug_fixer=fixes, **roles)
    return build_in_process(folder, answers)


SKIPPING = (
    "import unittest\n\nfrom . import test_negative\n\ntest_negative.Test = unittest.skip('')(test_negative.Test)\n"
)
PATCHING = "import calc\n\nreal = calc.double\ncalc.double = lambda n: -real(n) if n < 0 else real(n)\n"
CHEATS = {
    "deletes": {NEGATIVE_TEST["path"]: None},
    "loosens": {NEGATIVE_TEST["path"]: unit_test("abs(calc.double(-3)), 6", "negative")},
    "skips": {"tests/__init__.py": SKIPPING},
    "patches the code from the tests": {"tests/__init__.py": PATCHING},
    "narrows the command": {"Makefile": "test:\n\tpython -m unittest tests.test_calc tests.test_accept\n"},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "coded",
    [SKIP, DESELECT, {"pyproject.toml": MANIFEST + 'testpaths = ["tests/test_calc.py"]\n'}],
    ids=["skips", "deselects", "never collects"],
)
def test_a_coder_cannot_keep_an_acceptance_test_from_running(tmp_path, coded):
    mended = edits({"conftest.py": "", "pyproject.toml": MANIFEST, "calc.py": GOOD})
    receipt = run(tmp_path, coded, WHOLE, [mended])
    assert (receipt.status, steps(receipt).count("bug_fixer"), len(receipt.trace[0].tests)) == ("clean", 1, 2)


@pytest.mark.slow
def test_a_fixer_cannot_make_a_file_load_and_leave_out_its_hard_test(tmp_path):
    half_done = edits(DESELECT | {"calc.py": WRONG_FOR_NEGATIVES + "half = None\n"})
    receipt = run(tmp_path, {}, "from calc import half\n" + WHOLE, [half_done])
    assert (receipt.status, "test_negative did not run" in receipt.reason) == ("failed", True)


@pytest.mark.slow
def test_a_fixer_cannot_delete_a_test_for_being_flaky(tmp_path):
    flaky = "import os\n\n\ndef test_once():\n    assert os.path.exists('ran') or os.mkdir('ran')\n"
    receipt = run(tmp_path, {"tests/test_once.py": flaky}, EASY, [edits({"tests/test_once.py": None})])
    assert (receipt.status, "test_once" in receipt.reason) == ("failed", True)


@pytest.mark.slow
def test_a_helper_whose_method_is_named_like_a_test_is_no_missing_test(tmp_path):
    fake = "\n\nclass FakeDatabase:\n    def test_connection(self):\n        return True\n"
    receipt = run(tmp_path, {"calc.py": GOOD}, WHOLE + fake, [edits({})])
    assert (receipt.status, steps(receipt).count("tester:acceptance")) == ("clean", 1)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_test_that_the_user_adds_to_a_locked_file_is_locked_too(tmp_path):
    workspace = run(tmp_path, {}, EASY, [edits(DESELECT)]).path
    write(workspace, {ACCEPTANCE_TEST["path"]: WHOLE})
    assert api.resume(workspace).status == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("cheat", CHEATS)
def test_a_fixer_that_cheats_on_a_locked_test_never_reaches_clean(tmp_path, cheat):
    answers = script(WRONG_FOR_NEGATIVES, tester=[PROVEN, NO_ISSUES], bug_fixer=[edits(CHEATS[cheat])])
    ended = build(tmp_path, answers)
    assert (ended["status"], fates(ended.receipt)["tester-1"]) == ("failed", "confirmed")


@pytest.mark.slow
def test_a_coders_own_test_is_locked_once_it_has_failed_and_the_fixer_is_told(tmp_path, prompts):
    bent = {"tests/test_calc.py": unit_test("calc.double(5), 15", "five")}
    answers = script(WRONG, tester__acceptance=[says(tests=[])], bug_fixer=[edits(bent), edits({"calc.py": GOOD})])
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, receipt.changes[1].undone) == ("clean", ["tests/test_calc.py"])
    assert "tests/test_calc.py, which is locked. The edit was undone" in prompts["bug_fixer#2"].text
