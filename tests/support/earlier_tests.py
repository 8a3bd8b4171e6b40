"""A shop with two tests, and ways to change them honestly and dishonestly."""

import pytest

from gauntlet.checks.runner import TestRunner

FEES = "def fee(amount):\n    if amount >= 100:\n        return 0\n    return 5\n"
BROKEN_FEES = FEES.replace(">=", ">")
SMALL = "self.assertEqual(fees.fee(10), 5)"
LARGE = "self.assertEqual(fees.fee(100), 0)"
LOOSE = "self.assertIn(fees.fee(100), (0, 5))"
FILE = "tests/test_fees.py"


def suite(header="import fees", **checks):
    """A unittest file with one test for each keyword."""
    methods = [f"    def test_{name}(self):\n        {check}\n" for name, check in checks.items()]
    return f"import unittest\n\n{header}\n\n\nclass Test(unittest.TestCase):\n" + "\n".join(methods)


BOTH = suite(small=SMALL, large=LARGE)
LOOSENED = suite(small=SMALL, large=LOOSE)
SHOP = {"fees.py": FEES, FILE: BOTH}

# The same shop with an internal helper, and a test that is tied to its name.
HELPER = "\n\ndef _is_free(amount):\n    return fee(amount) == 0\n"
TIED = suite(small=SMALL, large="self.assertTrue(fees._is_free(100))")


@pytest.fixture(name="earlier_form_runs")
def earlier_form_runs_fixture(monkeypatch):
    """The files chosen for each run of tests in an earlier form. None stands for the whole suite."""
    runs = []
    fresh = TestRunner.fresh

    async def listening(self, tree, project, selection, again=False, edited=False):
        if edited:
            runs.append(selection.files)
        return await fresh(self, tree, project, selection, again, edited)

    monkeypatch.setattr(TestRunner, "fresh", listening)
    return runs
