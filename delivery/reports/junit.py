"""A report in JUnit XML, with one suite for the gates and one for the project's tests."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from gauntlet.core.records.evidence import TestResult, Waiver
from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.core.text import one_line
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.reports.problems import list_problems

_PASSED = ""
"""A case that passed has no element inside it."""
_TAG_BY_OUTCOME = {
    "passed": _PASSED,
    "failed": "failure",
    "error": "error",
    "skipped": "skipped",
}
_TAG_BY_TOTAL = {
    "tests": "testcase",
    "failures": "failure",
    "errors": "error",
    "skipped": "skipped",
}


def render_junit(receipt: Receipt) -> str:
    report = ReportData(receipt)
    root = Element("testsuites", name="Gauntlet")
    root.extend([_gates_suite(report), _tests_suite(report)])
    for element in (root, *root):
        for total, tag in _TAG_BY_TOTAL.items():
            element.set(total, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _gates_suite(report: ReportData) -> Element:
    receipt = report.receipt
    suite = Element("testsuite", name="gates")
    # The verdict is a case of its own, so that a run that is not clean never shows as all green.
    tag = _PASSED if receipt.status == Status.CLEAN else "failure"
    suite.append(_case("gauntlet", "verdict", tag, receipt.reason))
    for problem in list_problems(report):
        tag = "failure" if problem.level == "error" else "skipped"
        suite.append(_case(problem.rule, problem.title, tag, problem.text))
    SubElement(suite, "system-out").text = printable("\n".join([receipt.reason, *report.caveats]))
    return suite


def _tests_suite(report: ReportData) -> Element:
    suite = Element("testsuite", name="tests")
    waivers = report.waivers
    for test in report.tests:
        suite.append(_case(test.file or "tests", test.id, _tag_of(test, waivers), test.message, test.seconds))
    return suite


def _tag_of(test: TestResult, waivers: list[Waiver]) -> str:
    """A test that is allowed to fail counts as skipped, so that it does not turn a clean run red."""
    if test.outcome != "passed" and any(waiver.excuses_failure and waiver.covers(test) for waiver in waivers):
        return "skipped"
    return _TAG_BY_OUTCOME[test.outcome]


def _case(group: str, name: str, tag: str, message: str, seconds: float = 0) -> Element:
    case = Element("testcase", classname=printable(group), name=printable(name), time=f"{seconds:.3f}")
    if tag != _PASSED:
        text = printable(message)
        SubElement(case, tag, message=one_line(text)).text = text
    return case
