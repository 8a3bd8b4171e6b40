"""Which runs count when mutants are tried on a few tests only."""

import pytest

from gauntlet.checks.mutation.search import MutantSearch

from support.verifier import (
    TESTS,
    Subject,
    case,
    rules,
)

pytestmark = pytest.mark.slow


def test_a_test_that_needs_its_neighbour_kills_no_mutant(tmp_path):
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


def test_a_slow_control_run_is_waited_for(tmp_path, monkeypatch):
    slow_alone = """
        import os, time, fees
        self.assertEqual(fees.fee(20), 20)
        if not os.path.exists('ran'):
            time.sleep(7)
    """
    files = {
        "fees.py": "def fee(amount):\n    return amount\n",
        "tests/test_a.py": case("import time\ntime.sleep(0.4)\nopen('ran', 'w').close()"),
        "tests/test_b.py": case(slow_alone),
    }
    tried_on_whole_suite = []
    real = MutantSearch.try_on_whole_suite

    async def listening(search, batch):
        tried_on_whole_suite.append(batch)
        return await real(search, batch)

    monkeypatch.setattr(MutantSearch, "try_on_whole_suite", listening)
    verdict = Subject(tmp_path, files).verify()
    assert verdict.status == "clean", verdict.reason
    assert tried_on_whole_suite == []
