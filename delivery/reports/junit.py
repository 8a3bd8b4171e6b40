"""A report in JUnit XML, with one suite for the gates and one for the project's tests."""

from xml.etree import ElementTree

from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.core.text import one_line
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.reports.problems import _problems


def _junit(receipt: Receipt) -> str:
    digest = ReportData(receipt)
    root = ElementTree.Element("testsuites", name="Gauntlet")
    gates, tests = (ElementTree.SubElement(root, "testsuite", name=name) for name in ("gates", "tests"))

    def add(suite: ElementTree.Element, group: str, name: str, tag: str, text: str, seconds: float = 0) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=printable(group), name=printable(name))
        case.set("time", f"{seconds:.3f}")
        if tag:
            ElementTree.SubElement(case, tag, message=one_line(printable(text))).text = printable(text)

    # The verdict is a case of its own, so that a run that is not clean never shows as all green.
    add(gates, "gauntlet", "verdict", "" if receipt.status == Status.CLEAN else "failure", receipt.reason)
    for problem in _problems(digest):
        add(gates, problem.rule, problem.title, "failure" if problem.level == "error" else "skipped", problem.text)
    for test in digest.tests:
        tag = {"passed": "", "failed": "failure"}.get(test.outcome, test.outcome)
        if tag and any(waiver.excuses_failure and waiver.covers(test) for waiver in digest.waivers):
            tag = "skipped"
        add(tests, test.file or "tests", test.id, tag, test.message, test.seconds)
    ElementTree.SubElement(gates, "system-out").text = printable("\n".join([receipt.reason, *digest.caveats]))
    for element in (root, gates, tests):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
