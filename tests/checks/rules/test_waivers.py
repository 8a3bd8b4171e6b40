"""The names by which a waiver can refer to a test."""

import pytest

from gauntlet.core.records import evidence

TEST = evidence.TestResult(id="app/tests/test_a.py::Fees::test_b[1/2]", file="app/tests/test_a.py", outcome="passed")


@pytest.mark.parametrize(
    "name", ["test_b", "test_b[1/2]", "Fees.test_b", "tests.test_a.Fees.test_b", "tests/test_a.py", TEST.id]
)
def test_a_waiver_may_give_any_ending_of_the_tests_id_or_file(name):
    assert evidence.refers_to(name, TEST)


@pytest.mark.parametrize("name", ["b", "test_b[3]", "2]", "py", "app", ""])
def test_a_waiver_must_give_whole_words(name):
    assert not evidence.refers_to(name, TEST)
