"""Reading JUnit reports."""

from xml.etree.ElementTree import ParseError

import pytest

from gauntlet.checks.results import read_junit

from support.verifier import (
    outcomes,
    tree_of,
)

SOURCE = "src/test/shop/FeeTest.java"
REPORT = """<?xml version="1.0" encoding="{}"?>
<testsuites xmlns="urn:example"><testcase name="top"/><testsuite><testsuite>
<testcase classname="shop.FeeTest" name="café" time="0,5"><failure type="AssertionError" message="40"/></testcase>
<testcase classname="shop.FeeTest" name="crash"><failure type="java.lang.NullPointerException"/></testcase>
<testcase classname="shop.FeeTest" name="later"><skipped/></testcase>
</testsuite></testsuite></testsuites>"""

pytestmark = pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])


def read(tmp_path, report, encoding):
    file = tmp_path / "report.xml"
    file.write_text(report.format(encoding), encoding)
    return read_junit(file, tmp_path, tree_of(tmp_path, {SOURCE: ""}), ".")


def test_each_case_has_its_outcome_and_a_crash_is_no_failed_check(tmp_path, encoding):
    tests = read(tmp_path, REPORT, encoding)
    assert list(outcomes(tests).values()) == ["passed", "failed", "failed", "skipped"]
    assert [test.asserted for test in tests] == [False, True, False, False]


def test_a_failure_is_given_its_file_and_message(tmp_path, encoding):
    failure = read(tmp_path, REPORT, encoding)[1]
    assert failure.id == f"{SOURCE}::shop.FeeTest::café"
    assert failure.file == SOURCE
    assert failure.message == "AssertionError: 40"


def test_a_report_that_was_cut_short_is_refused(tmp_path, encoding):
    with pytest.raises(ParseError):
        read(tmp_path, REPORT[:-20], encoding)
