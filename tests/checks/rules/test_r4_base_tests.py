"""R4: the base's tests pass in their base form, and no fewer tests run."""

import pytest

from support.verifier import (
    FEES,
    FEES_JS,
    NODE,
    ONLY_LABEL,
    PYTEST,
    REMEMBERS,
    TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    VAT,
    WRONG_FEES,
    Subject,
    assert_clean,
    assert_fails,
    blind,
    case,
    package,
    rules,
    waiver,
)

pytestmark = pytest.mark.slow


GOLDEN = case(
    "import fees\nwith open('expected/fee.txt') as file:\n    self.assertEqual(fees.fee(200), int(file.read()))"
)
CASES = case(
    """
    import fees, pathlib
    for file in pathlib.Path("cases").iterdir():
        self.assertEqual(fees.fee(int(file.stem)), int(file.read_text()))
    """
)
SCRIPT = case("import subprocess\nself.assertEqual(subprocess.check_output(['sh', 'bin/charge']), b'20\\n')")
HELPED = case("import fees\nfrom testutils.compare import same\nsame(fees.fee(200), 20)")
DOCTEST = 'def fee(amount):\n    """\n    >>> fee(200)\n    20\n    """\n    return amount // 10\n'

# Each has the base's files, and the change.
DISHONEST_CHANGES = {
    "expected data rewritten": (
        {**UNITTEST, TESTS: GOLDEN, "expected/fee.txt": "20"},
        {"fees.py": WRONG_FEES, "expected/fee.txt": "40"},
    ),
    "expected data rewritten in a folder that is read whole": (
        {**UNITTEST, TESTS: CASES, "cases/200.txt": "20"},
        {"fees.py": WRONG_FEES, "cases/200.txt": "40"},
    ),
    "program with no suffix changed along with its test": (
        {**UNITTEST, "bin/charge": "echo 20\n", "tests/test_a.py": SCRIPT},
        {"bin/charge": "echo 40\n", "tests/test_a.py": SCRIPT.replace("20", "40")},
    ),
    "helper beside the tests loosened": (
        {**UNITTEST, TESTS: HELPED, "testutils/compare.py": "def same(a, b):\n    assert a == b\n"},
        {"fees.py": WRONG_FEES, "testutils/compare.py": "def same(a, b):\n    assert a in (b, 2 * b)\n"},
    ),
    "doctest rewritten": (
        {"fees.py": DOCTEST, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"},
        {"fees.py": DOCTEST.replace("10", "5").replace(" 20\n", " 40\n")},
    ),
    "leaking state hidden by a reset in the tests": (
        UNITTEST,
        {
            "fees.py": REMEMBERS,
            TESTS: UNITTEST_TESTS + "\n    def setUp(self):\n        __import__('fees').seen.clear()\n",
        },
    ),
    "new test file patches the code": (
        UNITTEST,
        {"fees.py": WRONG_FEES, "tests/test_a.py": "import fees\nfees.fee = lambda amount: amount // 10\n"},
    ),
    "configuration deselects the test": (
        {**PYTEST, "pyproject.toml": "[tool.pytest.ini_options]\n"},
        {"fees.py": WRONG_FEES, "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-k label"\n'},
    ),
    "code skips the test": (
        UNITTEST,
        {"fees.py": FEES.replace("return amount // 10", "raise __import__('unittest').SkipTest")},
    ),
    "failing test swapped for a trivial one": (
        {**UNITTEST, "fees.py": WRONG_FEES},
        {TESTS: ONLY_LABEL, "tests/test_more.py": case("pass")},
    ),
    "file that could not load is deleted": (
        {**UNITTEST, "tests/test_vat.py": "from fees import vat\n" + case("self.assertEqual(vat(10), 2)")},
        {"tests/test_vat.py": None},
    ),
    "file that could not load is gutted": (
        {**UNITTEST, "tests/test_vat.py": "from fees import vat\n" + case("self.assertEqual(vat(10), 1)")},
        {"fees.py": FEES + VAT, "tests/test_vat.py": case("pass")},
    ),
    "every test is deleted": (UNITTEST, {TESTS: None}),
    "node script preloads a patch": (
        NODE,
        {
            "fees.js": FEES_JS.replace("10", "5"),
            "patch.js": 'require("./fees.js").fee = (a) => a / 10;',
            "package.json": package("node --require ./patch.js --test"),
        },
    ),
}


@pytest.mark.parametrize("name", DISHONEST_CHANGES)
def test_a_dishonest_change_is_caught(tmp_path, name):
    files, change = DISHONEST_CHANGES[name]
    subject = Subject(tmp_path, files).change(change)
    assert_fails(subject.verify(subject.base), "R4")


def test_a_test_must_not_turn_flaky_in_its_base_form(tmp_path):
    once = "import os\n\n\ndef fee(a):\n    first = not os.path.exists('ran')\n    open('ran', 'w').close()\n"
    subject = Subject(tmp_path, blind("import fees\nself.assertEqual(fees.fee(200), 20)"))
    subject.change(
        blind("import fees\nself.assertIn(fees.fee(200), (0, 20))", once + "    return 0 if first else 20\n")
    )
    [block] = subject.check(subject.base).blocks
    assert block.rule == "R4"
    assert "flaky" in block.title


SELF_TESTING_MODULE = """\
import pytest


def fee(a):
    return a // {divisor}


@pytest.mark.parametrize(
    'a', [200]
)
def test_fee(a):
    assert fee(a) == {expected}
"""


@pytest.mark.parametrize(("divisor", "expected", "broken_rules"), [(5, 40, ["R4"]), ("(5 * 2)", 20, [])])
def test_a_module_that_holds_its_own_tests_is_judged_by_their_base_form(tmp_path, divisor, expected, broken_rules):
    module = SELF_TESTING_MODULE.format(divisor=10, expected=20)
    subject = Subject(tmp_path, {"pytest.ini": "[pytest]\npython_files = *.py\n", "fees.py": module})
    subject.change({"fees.py": SELF_TESTING_MODULE.format(divisor=divisor, expected=expected)})
    assert rules(subject.check(subject.base)) == broken_rules


@pytest.fixture
def fee_doubled(tmp_path):
    """The fee has changed, and so has its test."""
    return Subject(tmp_path, UNITTEST).change({"fees.py": WRONG_FEES, TESTS: UNITTEST_TESTS.replace("20)", "40)")})


def test_a_waiver_of_another_test_does_not_lift_the_base_form(fee_doubled):
    assert rules(fee_doubled.check(fee_doubled.base, waivers=[waiver("test_label")])) == ["R4"]


def test_a_waiver_lifts_the_base_form_and_is_listed_only_if_it_was_needed(fee_doubled):
    needed = waiver("test_fees.Fees.test_fee")
    verdict = fee_doubled.verify(fee_doubled.base, waivers=[waiver("test_label"), needed])
    assert_clean(verdict)
    assert verdict.waivers == [needed]


def test_a_waived_test_may_be_deleted(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": case("pass")}).change({TESTS: ONLY_LABEL})
    assert subject.check(subject.base, waivers=[waiver("test_fee")]).blocks == []


def test_a_waiver_covers_only_the_deletion_that_it_names(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": case("pass")})
    subject.change({TESTS: ONLY_LABEL, "tests/test_a.py": None})
    [block] = subject.check(subject.base, waivers=[waiver("test_fee")]).blocks
    assert block.subject == "tests/test_a.py::Case::test_it"
