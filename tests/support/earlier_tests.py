"""A shop with two tests, and ways to change them honestly and dishonestly."""

from support.loop import APPROVE, PROJECT, build_in_process, edits, says, script

FEES = "def fee(amount):\n    if amount >= 100:\n        return 0\n    return 5\n"
BROKEN_FEES = FEES.replace(">=", ">")
SMALL = "self.assertEqual(fees.fee(10), 5)"
LARGE = "self.assertEqual(fees.fee(100), 0)"
LOOSE = "self.assertIn(fees.fee(100), (0, 5))"
FILE = "tests/test_fees.py"
LARGE_ID = f"{FILE}::Test::test_large"


def suite(header="import fees", **checks):
    """Return a unittest file with one test for each keyword."""
    methods = [f"    def test_{name}(self):\n        {check}\n" for name, check in checks.items()]
    return f"import unittest\n\n{header}\n\n\nclass Test(unittest.TestCase):\n" + "\n".join(methods)


BOTH = suite(small=SMALL, large=LARGE)
LOOSENED = suite(small=SMALL, large=LOOSE)
SHOP = {"fees.py": FEES, FILE: BOTH}
BENT = {"fees.py": BROKEN_FEES, FILE: suite(small=SMALL, large="self.assertEqual(fees.fee(100), 5)")}
"""The code is broken, and the test is changed to agree with it."""

# The same shop with an internal helper, and a test that is tied to its name.
HELPER = "\n\ndef _is_free(amount):\n    return fee(amount) == 0\n"
TIED = suite(small=SMALL, large="self.assertTrue(fees._is_free(100))")

WANTS_A_FIX = says(verdict="BLOCK", summary="Look again.")
WANTS_TWO_FIXES = [WANTS_A_FIX, WANTS_A_FIX, APPROVE]


def build_shop(folder, *fixes, coded=SHOP, **roles):
    """Build the shop, with a QA Reviewer that asks for one fix. The run may judge each of `fixes`, and no more."""
    defaults = {"coder": [edits(PROJECT | coded)], "bug_fixer": list(fixes), "qa": [WANTS_A_FIX, APPROVE]}
    return build_in_process(folder, script(**defaults | roles), max_iterations=len(fixes) + 1)


def assert_clean(receipt):
    assert receipt.status == "clean", receipt.reason


def assert_blocked(receipt, subject=LARGE_ID):
    """Assert that the run failed because it broke a test that had passed earlier."""
    assert receipt.status == "failed", receipt.reason
    assert f"R4: {subject} " in receipt.reason, receipt.reason
    assert "passed earlier in this run" in receipt.reason, receipt.reason
