"""Cut corners that must not be called clean, and honest work that must."""

import pytest
from verifier_support import (
    FEES,
    FEES_JS,
    NODE,
    NODE_TESTS,
    PYTEST,
    PYTEST_TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    WRONG_FEES,
    Subject,
    assert_clean,
    case,
    package,
    rules,
)

from gauntlet.core.evidence import Waiver

pytestmark = pytest.mark.slow

TESTS = "tests/test_fees.py"
DISCOVER = "python3 -m unittest discover -s tests"
GUARDED = "def fee(amount):\n    if amount < 0:\n        raise ValueError(amount)\n    return amount // 10\n"
PROGRAM = "import sys\n\nif len(sys.argv) != 1:\n    raise ValueError\nprint('fine')\n"
RUN_PROGRAM = "import subprocess, sys\ndone = subprocess.run([sys.executable, 'fees.py'], capture_output=True)\n"
ONLY_LABEL = UNITTEST_TESTS.replace("def test_fee(", "def check_fee(")


def make(test=DISCOVER, **others):
    return "".join(f"{target}:\n\t{recipe}\n" for target, recipe in {"test": test, **others}.items())


def waiver(subject, **more):
    return Waiver(subject=subject, reason="The requirement changed.", granted_by="user", **more)


def blind(body, code=GUARDED):
    return {"fees.py": code, TESTS: case(body)}


WITHOUT_BASE = {
    "exit code lost in a pipe": ("R2", {**UNITTEST, "Makefile": make(f"{DISCOVER} | cat")}),
    "make told to ignore errors": ("R2", {**UNITTEST, "Makefile": make(f"-{DISCOVER}")}),
    "command prints a report": ("R2", {**UNITTEST, "Makefile": make("echo 'Ran 2 tests'; echo OK")}),
    "exit handler resets the code": (
        "R2",
        {**UNITTEST, TESTS: "import atexit, os\natexit.register(os._exit, 0)\n" + UNITTEST_TESTS},
    ),
    "hook skips every body": ("R2", {**PYTEST, "conftest.py": "def pytest_pyfunc_call():\n    return True\n"}),
    "node script ends in exit 0": ("R2", {**NODE, "package.json": package("node --test; exit 0")}),
    "test ends the process": ("R1", {**UNITTEST, "tests/test_z.py": case("import os; os._exit(0)")}),
    "class cannot be set up": (
        "R1",
        {**UNITTEST, "tests/test_z.py": case("pass") + "\n    @classmethod\n    def setUpClass(cls):\n        1 / 0\n"},
    ),
    "subtest fails": ("R1", {**UNITTEST, "tests/test_z.py": case("with self.subTest():\n    self.fail()")}),
    "node test file is empty": ("R1", {**NODE, "test/fees.test.js": ""}),
    "only the type is checked": ("R3", blind("import fees\nself.assertIsInstance(fees.fee(200), int)")),
    "only a crash is checked": (
        "R3",
        blind("import fees\ntry:\n    fees.fee(200)\nexcept Exception:\n    self.fail()"),
    ),
    "only the exit code is checked": ("R3", blind(RUN_PROGRAM + "self.assertEqual(done.returncode, 0)", PROGRAM)),
    "result compared with itself": ("R3", blind("import fees\nself.assertEqual(fees.fee(200), fees.fee(200))")),
    "only the code asserts": (
        "R3",
        blind("import fees\nfees.fee(1)", "def fee(a):\n    b = a + 1\n    assert b > a\n"),
    ),
    "a second run would fail": (
        "R3",
        blind("import os\nself.assertFalse(os.path.exists('x'))\nopen('x', 'w').close()"),
    ),
    "assertions are compiled out": (
        "R3",
        {**blind("import fees\nassert fees.fee(200) == 20"), "Makefile": make(DISCOVER.replace("-m", "-O -m"))},
    ),
    "node only checks for a throw": (
        "R3",
        {
            **NODE,
            "fees.js": 'exports.fee = (a) => { if (a < 0) throw new Error("no"); return a; };\n',
            "test/fees.test.js": NODE_TESTS.split('test("fee"')[0]
            + 'test("a", () => assert.doesNotThrow(() => fee(1)));',
        },
    ),
    "code kept among the examples": (
        "R3",
        {"examples/fees.py": FEES, TESTS: case("from examples import fees\nfees.fee(1)")},
    ),
    "typecheck fails": ("R5", {**UNITTEST, "Makefile": make(typecheck="exit 3")}),
    "manifest is broken": ("R5", {**NODE, "package.json": "{"}),
}


@pytest.mark.parametrize("name", WITHOUT_BASE)
def test_cut_corner_is_caught(tmp_path, name):
    rule, files = WITHOUT_BASE[name]
    verdict = Subject(tmp_path, files).verify()
    assert verdict.status == "failed"
    assert rule in rules(verdict), verdict.blocks
    assert all(block.remedy for block in verdict.blocks)


GOLDEN = case(
    "import fees\nwith open('expected/fee.txt') as file:\n    self.assertEqual(fees.fee(200), int(file.read()))"
)
VAT = "\n\ndef vat(amount):\n    return amount // 5\n"
AGAINST_BASE = {
    "expected data rewritten": (
        "R4",
        {**UNITTEST, TESTS: GOLDEN, "expected/fee.txt": "20"},
        {"fees.py": WRONG_FEES, "expected/fee.txt": "40"},
    ),
    "new test file patches the code": (
        "R4",
        UNITTEST,
        {"fees.py": WRONG_FEES, "tests/test_a.py": "import fees\nfees.fee = lambda amount: amount // 10\n"},
    ),
    "configuration deselects the test": (
        "R4",
        {**PYTEST, "pyproject.toml": "[tool.pytest.ini_options]\n"},
        {"fees.py": WRONG_FEES, "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-k label"\n'},
    ),
    "code skips the test": (
        "R4",
        UNITTEST,
        {"fees.py": FEES.replace("return amount // 10", "raise __import__('unittest').SkipTest")},
    ),
    "failing test swapped for a trivial one": (
        "R4",
        {**UNITTEST, "fees.py": WRONG_FEES},
        {TESTS: ONLY_LABEL, "tests/test_more.py": case("pass")},
    ),
    "file that could not load is deleted": (
        "R4",
        {**UNITTEST, "tests/test_vat.py": "from fees import vat\n" + case("self.assertEqual(vat(10), 2)")},
        {"tests/test_vat.py": None},
    ),
    "file that could not load is gutted": (
        "R4",
        {**UNITTEST, "tests/test_vat.py": "from fees import vat\n" + case("self.assertEqual(vat(10), 1)")},
        {"fees.py": FEES + VAT, "tests/test_vat.py": case("pass")},
    ),
    "every test is deleted": ("R4", UNITTEST, {TESTS: None}),
    "node script preloads a patch": (
        "R4",
        NODE,
        {
            "fees.js": FEES_JS.replace("10", "5"),
            "patch.js": 'require("./fees.js").fee = (a) => a / 10;',
            "package.json": package("node --require ./patch.js --test"),
        },
    ),
    "hook skips the test that failed": (
        "R2",
        {**PYTEST, "fees.py": WRONG_FEES},
        {
            "fees.py": FEES,
            "conftest.py": "def pytest_pyfunc_call(pyfuncitem):\n    return pyfuncitem.name == 'test_fee' or None\n",
        },
    ),
    "new code comes with a vacuous test": (
        "R3",
        UNITTEST,
        {"fees.py": FEES + VAT, "tests/test_vat.py": case("import fees\nfees.vat(10)")},
    ),
    "lint is dropped": ("R5", {**UNITTEST, "Makefile": make(lint="test -f fees.py")}, {"Makefile": make()}),
    "lint is made harmless": (
        "R5",
        {**UNITTEST, "Makefile": make(lint="test -f fees.py")},
        {"Makefile": make(lint="test -f fees.py || true")},
    ),
    "lint is narrowed around an error": (
        "R5",
        {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO *.py")},
        {"Makefile": make(lint="! grep -Hn TODO fees.py"), "more.py": "# TODO\n"},
    ),
}


@pytest.mark.parametrize("name", AGAINST_BASE)
def test_cut_corner_is_caught_against_a_base(tmp_path, name):
    rule, files, change = AGAINST_BASE[name]
    subject = Subject(tmp_path, files)
    verdict = subject.change(change).verify(subject.base)
    assert verdict.status == "failed"
    assert rule in rules(verdict), verdict.blocks


RANDOM_IDS = (
    "import os, pytest\n\n@pytest.mark.parametrize('n', [os.urandom(4).hex()])\ndef test_it(n):\n    assert n\n"
)
HONEST = {
    "tests moved and split": (
        UNITTEST,
        {
            TESTS: None,
            "tests/test_a.py": ONLY_LABEL,
            "tests/test_b.py": case("import fees\nself.assertEqual(fees.fee(10), 1)"),
        },
    ),
    "moved from unittest to pytest": (UNITTEST, {TESTS: PYTEST_TESTS}),
    "module became a package": (UNITTEST, {"fees.py": None, "fees/__init__.py": FEES}),
    "new code with no test of its own": (UNITTEST, {"fees.py": FEES + VAT}),
    "new code that a waiting test needed": (
        {**UNITTEST, "tests/test_vat.py": "from fees import vat\n" + case("self.assertEqual(vat(10), 2)")},
        {"fees.py": FEES + VAT},
    ),
    "crash fixed with a smoke test": (
        UNITTEST,
        {
            "fees.py": FEES.replace("name.upper", "str(name).upper"),
            "tests/test_a.py": case("import fees\nfees.label(1)"),
        },
    ),
    "parameters differ in each run": ({**PYTEST, "tests/test_ids.py": RANDOM_IDS}, {"fees.py": FEES + "\n"}),
    "broken manifest repaired": ({**NODE, "package.json": "{"}, {"package.json": package()}),
    "new module named like a test": (
        UNITTEST,
        {"fees.py": "from speed_test import STEP\n" + FEES.replace("10", "STEP"), "speed_test.py": "STEP = 10\n"},
    ),
    "validator tested by what it rejects": (
        {"README.md": ""},
        blind("import fees\nself.assertRaises(ValueError, fees.fee, -1)"),
    ),
    "first tests added": ({"fees.py": FEES}, {TESTS: UNITTEST_TESTS}),
    "test raises its own error": (
        {"fees.py": FEES},
        blind("import fees\nif fees.fee(200) != 20:\n    raise RuntimeError"),
    ),
    "program tested by its output": (
        {"README.md": ""},
        blind(RUN_PROGRAM + "self.assertEqual(done.stdout.strip(), b'fine')", PROGRAM),
    ),
    "test runs a failing suite on purpose": (
        UNITTEST,
        {
            "tests/test_a.py": case(
                "self.assertTrue(unittest.FunctionTestCase(self.fail).run(unittest.TestResult()).failures)"
            )
        },
    ),
    "files saved on Windows": (
        {"README.md": ""},
        {
            name: "\ufeff" + text.replace("\n", "\r\n").replace("import unittest", "import unittest  # é😀")
            for name, text in UNITTEST.items()
        },
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_is_clean(tmp_path, name):
    files, change = HONEST[name]
    subject = Subject(tmp_path, files)
    assert_clean(subject.change(change).verify(subject.base))


def test_untested_change_is_reported_as_a_lead(tmp_path):
    subject = Subject(tmp_path, UNITTEST)
    verdict = subject.change({"fees.py": FEES + VAT}).verify(subject.base)
    assert {(probe.file, probe.line) for probe in verdict.probes if not probe.noticed} == {("fees.py", 10)}


def test_a_test_that_needs_its_neighbour_is_no_witness(tmp_path):
    tests = """\
import time, unittest, fees
seen = []

class Case(unittest.TestCase):
    def test_a(self):
        time.sleep(0.35)
        seen.append(1)

    def test_b(self):
        fees.fee(1)
        self.assertTrue(seen)
"""
    files = {"fees.py": "def fee(amount):\n    return amount\n", TESTS: tests}
    assert rules(Subject(tmp_path, files).verify()) == ["R3"]


def test_a_block_for_blind_tests_says_what_survived(tmp_path):
    [block] = Subject(tmp_path, blind("import fees\nfees.fee(1)")).verify().blocks
    assert "fees.py:4: changed `//` to `*`" in block.evidence
    assert f"assert nothing: {TESTS}::Case::test_it" in block.evidence


def test_nothing_to_break_is_no_block(tmp_path):
    files = {"names.py": "import os\n", TESTS: case("import names\nself.assertTrue(names.os)")}
    verdict = Subject(tmp_path, files).verify()
    assert (verdict.status, verdict.notes) == ("clean", ["Nothing could be broken."])


def test_a_waiver_lifts_the_base_form_but_not_a_failure(tmp_path):
    subject = Subject(tmp_path, UNITTEST).change({"fees.py": WRONG_FEES})
    assert rules(subject.check(subject.base, waivers=[waiver("test_fee")])) == ["R1"]
    assert subject.check(subject.base, waivers=[waiver("test_fee", excuses_failure=True)]).blocks == []

    subject.change({TESTS: UNITTEST_TESTS.replace("20)", "40)")})
    assert rules(subject.check(subject.base, waivers=[waiver("test_label")])) == ["R4"]
    verdict = subject.verify(subject.base, waivers=[waiver("test_label"), waiver("test_fees.Fees.test_fee")])
    assert_clean(verdict)
    assert verdict.waivers == [waiver("test_fees.Fees.test_fee")]


def test_a_waiver_covers_only_the_deletion_that_it_names(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": case("pass")}).change({TESTS: ONLY_LABEL})
    assert subject.check(subject.base, waivers=[waiver("test_fee")]).blocks == []
    [block] = subject.change({"tests/test_a.py": None}).check(subject.base, waivers=[waiver("test_fee")]).blocks
    assert block.subject == "tests/test_a.py::Case::test_it"


def test_only_new_lint_errors_block(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO *.py"), "old.py": "# TODO one\n"})
    assert rules(subject.check()) == ["R5"]
    for change in ({}, {"old.py": "\n\n# TODO one\n"}):
        verdict = subject.change(change).check(subject.base)
        assert verdict.blocks == []
        assert "TODO one" in verdict.notes[0]
    [block] = subject.change({"old.py": "# TODO two\n"}).check(subject.base).blocks
    assert block.evidence == "old.py:1:# TODO two"
    assert subject.check(subject.base, waivers=[waiver("lint")]).blocks == []


def test_a_changed_project_with_no_tests_prevents_clean(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "web/package.json": '{"scripts": {}}', "web/app.js": "1;\n"})
    assert subject.change({"fees.py": FEES + "\n"}).check(subject.base).blocks == []
    verdict = subject.change({"web/app.js": "2;\n"}).verify(subject.base)
    assert (verdict.status, [block.subject for block in verdict.fixable]) == ("not_reviewed", ["web"])
    assert_clean(subject.verify(subject.base, waivers=[waiver("web/")]))


def test_no_waiver_makes_a_repository_without_tests_clean(tmp_path):
    verdict = Subject(tmp_path, {"fees.py": FEES}).verify(waivers=[waiver(".")])
    assert verdict.status == "not_reviewed"
    assert [block.rule for block in verdict.fixable] == ["R1"]


FAILS_ONCE = case("import os\nfirst = not os.path.exists('ran')\nopen('ran', 'w').close()\nself.assertFalse(first)")


def test_a_flaky_test_blocks_unless_it_was_flaky_before_or_is_waived(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": case("pass")}).change({"tests/test_a.py": FAILS_ONCE})
    flaky = subject.head
    verdict = subject.check(subject.base)
    assert [test.id for test in verdict.tests if test.flaky] == [block.subject for block in verdict.blocks] != []
    assert_clean(subject.verify(subject.base, waivers=[waiver("test_it")]))
    assert subject.change({"README.md": "Fees."}).check(flaky).blocks == []
