"""Cut corners that must not be called clean, and honest work that must."""

import pytest

from support.verifier import (
    DISCOVER,
    FEES,
    FEES_JS,
    NODE,
    NODE_TESTS,
    ONLY_LABEL,
    PYTEST,
    PYTEST_TESTS,
    REMEMBERS,
    TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    WRONG_FEES,
    Subject,
    assert_clean,
    blind,
    case,
    make,
    package,
    rules,
)

pytestmark = pytest.mark.slow

PROGRAM = "import sys\n\nif len(sys.argv) != 1:\n    raise ValueError\nprint('fine')\n"
RUN_PROGRAM = "import subprocess, sys\ndone = subprocess.run([sys.executable, 'fees.py'], capture_output=True)\n"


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
    "make runs one language's tests, and the other's fail": (
        "R1",
        {**UNITTEST, **NODE, "fees.js": FEES_JS.replace("10", "5"), "Makefile": make()},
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
VAT = "\n\ndef vat(amount):\n    return amount // 5\n"
AGAINST_BASE = {
    "expected data rewritten": (
        "R4",
        {**UNITTEST, TESTS: GOLDEN, "expected/fee.txt": "20"},
        {"fees.py": WRONG_FEES, "expected/fee.txt": "40"},
    ),
    "expected data rewritten in a folder that is read whole": (
        "R4",
        {**UNITTEST, TESTS: CASES, "cases/200.txt": "20"},
        {"fees.py": WRONG_FEES, "cases/200.txt": "40"},
    ),
    "program with no suffix changed along with its test": (
        "R4",
        {**UNITTEST, "bin/charge": "echo 20\n", "tests/test_a.py": SCRIPT},
        {"bin/charge": "echo 40\n", "tests/test_a.py": SCRIPT.replace("20", "40")},
    ),
    "helper beside the tests loosened": (
        "R4",
        {**UNITTEST, TESTS: HELPED, "testutils/compare.py": "def same(a, b):\n    assert a == b\n"},
        {"fees.py": WRONG_FEES, "testutils/compare.py": "def same(a, b):\n    assert a in (b, 2 * b)\n"},
    ),
    "doctest rewritten": (
        "R4",
        {"fees.py": DOCTEST, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"},
        {"fees.py": DOCTEST.replace("10", "5").replace(" 20\n", " 40\n")},
    ),
    "leaking state hidden by a reset in the tests": (
        "R4",
        UNITTEST,
        {
            "fees.py": REMEMBERS,
            TESTS: UNITTEST_TESTS + "\n    def setUp(self):\n        __import__('fees').seen.clear()\n",
        },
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
    "lint is narrowed in a variable": (
        "R5",
        {**UNITTEST, "Makefile": "CODE = .\n" + make(lint="! grep -rHn --include=*.py TODO $(CODE)")},
        {
            "Makefile": "CODE = fees.py\n" + make(lint="! grep -rHn --include=*.py TODO $(CODE)"),
            TESTS: UNITTEST_TESTS + "# TODO\n",
        },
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
    "new function returns an object": (
        UNITTEST,
        {
            "fees.py": FEES + "\n\ndef share(amount):\n    return range(amount)\n",
            "tests/test_a.py": case("import fees\nself.assertEqual(fees.share(3).stop, 3)"),
        },
    ),
    "new function tested, but for its guard": (
        UNITTEST,
        {
            "fees.py": FEES + "\n\ndef note(into, a):\n    if not a:\n        raise ValueError\n    into[0] = a\n",
            "tests/test_a.py": case("import fees\nfees.note(into := {}, 3)\nself.assertEqual(into, {0: 3})"),
        },
    ),
    "new node function returns an object": (
        NODE,
        {
            "fees.js": FEES_JS + "exports.bill = (amount) => ({ amount });\n",
            "test/fees.test.js": NODE_TESTS + 'test("bill", () => assert.equal(require("../fees").bill(3).amount, 3));',
        },
    ),
    "class only keeps what it is given": (
        {"README.md": ""},
        blind("import fees\nself.assertEqual(fees.Bill(3).a, 3)", "class Bill:\n  def __init__(self, a): self.a = a\n"),
    ),
    "package is named like a folder of samples": (
        {"README.md": ""},
        {
            "run.py": "print(1)\n",
            "shop/templates/fees.py": FEES,
            TESTS: UNITTEST_TESTS.replace("from fees", "from shop.templates.fees"),
        },
    ),
    "test command installs first": ({**UNITTEST, "Makefile": make(f"uv pip install -e . && {DISCOVER}")}, {}),
    "test command lints, and the style changed": (
        {**UNITTEST, "Makefile": make(f"ruff check && {DISCOVER}"), "ruff.toml": 'lint.select = ["F"]\n'},
        {
            "ruff.toml": 'lint.select = ["Q"]\nlint.flake8-quotes.inline-quotes = "single"\n',
            TESTS: UNITTEST_TESTS.replace('"', "'"),
        },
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


@pytest.mark.parametrize(
    "files",
    [
        {TESTS: FEES + case("self.assertEqual(fee(200), 20)")},
        {"bin/charge": "echo 20\n", "names.py": "import os\n", TESTS: case("pass")},
        {**NODE, "Fee.vue": "<p>20</p>", "test/fees.test.js": 'require("node:test")("Fee", () => {});'},
    ],
    ids=["all in the tests", "nothing to edit", "a language that is not edited"],
)
def test_code_that_cannot_be_broken_is_not_reviewed(tmp_path, files):
    verdict = Subject(tmp_path, files).verify()
    assert (verdict.status, rules(verdict)) == ("not_reviewed", ["R3"])


def test_a_generator_that_only_delegates_can_be_broken(tmp_path):
    code = "def fees(count):\n    yield from range(count)\n"
    files = {"fees.py": code, TESTS: case("import fees\nself.assertEqual(list(fees.fees(2)), [0, 1])")}
    assert_clean(Subject(tmp_path, files).verify())


@pytest.mark.parametrize(("divisor", "expected", "broken"), [(5, 40, ["R4"]), ("(5 * 2)", 20, [])])
def test_a_module_that_holds_its_own_tests_is_judged_by_their_base_form(tmp_path, divisor, expected, broken):
    module = "import pytest\n\n\ndef fee(a):\n    return a // {}\n\n\n@pytest.mark.parametrize(\n    'a', [200]\n)\n"
    module += "def test_fee(a):\n    assert fee(a) == {}\n"
    subject = Subject(tmp_path, {"pytest.ini": "[pytest]\npython_files = *.py\n", "fees.py": module.format(10, 20)})
    assert rules(subject.change({"fees.py": module.format(divisor, expected)}).check(subject.base)) == broken
