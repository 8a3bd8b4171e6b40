from xml.etree import ElementTree

import pytest

from gauntlet.delivery.reports import render

from support.delivery import full_receipt
from support.reports import HOSTILE


def test_junit_counts_its_cases_and_holds_hostile_text():
    root = ElementTree.fromstring(render(full_receipt(HOSTILE), "junit"))
    tests = root.find("testsuite[@name='tests']")
    assert tests.attrib == {"name": "tests", "tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    assert "<script>" in tests.find("testcase/failure").text


@pytest.mark.parametrize(("status", "failures"), [("clean", "0"), ("not_reviewed", "1"), ("paused", "1")])
def test_junit_is_green_only_for_a_clean_run(status, failures):
    receipt = full_receipt(status=status, verification=None, cases=[])
    assert ElementTree.fromstring(render(receipt, "junit")).get("failures") == failures
