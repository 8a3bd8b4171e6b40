"""A receipt as a page for people, or in a format that CI systems read."""

import json
from typing import Any, Literal, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.core.text import clip, hanging, one_line, without_ci_commands
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import RULES, ReportData, role_name
from gauntlet.delivery.templating import render_template
from gauntlet.delivery.timeline import timeline

Format = Literal["html", "markdown", "sarif", "junit", "github"]

MAX_MARKDOWN = 60_000
"""GitHub refuses a pull request whose text is over 65,536 characters."""
SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


class Problem(NamedTuple):
    """Something still true of the final tree."""

    rule: str
    about: str
    level: Literal["error", "warning", "note"]
    title: str
    detail: str = ""
    file: str = ""
    line: int = 1

    @property
    def text(self) -> str:
        return clip(printable(f"{self.title}\n{self.detail}".strip()), 4000) or self.about


def render(receipt: Receipt, format: Format) -> str:
    return {"html": _html, "markdown": _markdown, "sarif": _sarif, "junit": _junit, "github": _github}[format](receipt)


def _html(receipt: Receipt) -> str:
    return render_template("report.html.j2", receipt, timeline=timeline(receipt))


def _markdown(receipt: Receipt) -> str:
    text = render_template("report.md.j2", receipt)
    if len(text) <= MAX_MARKDOWN:
        return text
    # The note goes first, since the cut may fall inside a fence. Whole lines keep every escape whole.
    return "> Cut short for length. The HTML report has it all.\n\n" + text[: text.rindex("\n", 0, MAX_MARKDOWN) + 1]


def _problems(digest: ReportData) -> list[Problem]:
    problems = [
        Problem(
            block.rule,
            RULES[block.rule],
            "warning" if block.unchecked else "error",
            block.title,
            f"{block.evidence}\n{block.remedy}".strip(),
            block.file,
            max(block.line, 1),
        )
        for block in digest.blocks
    ]
    for case in (case for case in digest.cases if case.is_open or case.fate == "noted"):
        finding = case.finding
        problems.append(
            Problem(
                case.source,
                f"{role_name(case.source)} finding",
                "error" if case.is_open else "note" if finding.severity == "low" else "warning",
                finding.title,
                f"{finding.detail}\n{case.proof}".strip(),
                finding.file,
                max(finding.line or 1, 1),
            )
        )
    return problems + [
        Problem("unproven", "Unproven requirement", "warning", f"No passing test proves {each.requirement}", each.text)
        for each in digest.unproven
    ]


def _sarif(receipt: Receipt) -> str:
    digest = ReportData(receipt)
    problems = _problems(digest)
    rules = [
        {"id": rule, **dict.fromkeys(("shortDescription", "fullDescription", "help"), _message(about))}
        for rule, about in {each.rule: each.about for each in problems}.items()
    ]
    invocation = {
        "executionSuccessful": receipt.status not in (Status.ERROR, Status.PAUSED),
        "exitCode": receipt.status.exit_code,
        "toolExecutionNotifications": [{"level": "warning", "message": _message(each)} for each in digest.caveats],
    }
    run = {
        "tool": {"driver": {"name": "Gauntlet", "version": receipt.gauntlet, "rules": rules}},
        "invocations": [invocation],
        "results": [_sarif_result(problem, receipt.subfolder) for problem in problems],
        "properties": {"status": receipt.status, "reason": receipt.reason, "tree": receipt.tree},
    }
    return json.dumps({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _sarif_result(problem: Problem, project: str) -> dict[str, Any]:
    # GitHub needs a file and a line for every result, so one about the whole project names its folder.
    uri = quote(printable(problem.file).lstrip("/") or project)
    where = {"artifactLocation": {"uri": uri}, "region": {"startLine": problem.line}}
    return {
        "ruleId": problem.rule,
        "level": problem.level,
        "message": _message(problem.text),
        "locations": [{"physicalLocation": where}],
    }


def _message(text: str) -> dict[str, str]:
    """Even plain SARIF messages make links of brackets, and placeholders of braces."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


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


def _github(receipt: Receipt) -> str:
    digest = ReportData(receipt)
    level = "notice" if receipt.status == Status.CLEAN else "error"
    lines = [annotation(level, receipt.reason, title=f"Gauntlet: {receipt.status}")]
    lines += [annotation("warning", caveat, title="Gauntlet") for caveat in digest.caveats]
    for each in _problems(digest):
        where = {"file": each.file, "line": str(each.line)} if each.file else {}
        lines.append(annotation(each.level.replace("note", "notice"), each.text, title=each.about, **where))
    return "\n".join(lines) + "\n"


def annotation(level: str, message: str, **properties: str) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(quote(each) if each in special else each for each in printable(text))

    listed = ",".join(f"{name}=" + escaped(value, "%\n:,") for name, value in properties.items())
    # The runner also writes the message to the job's log, with its line breaks.
    return f"::{level} {listed}::" + escaped(without_ci_commands(hanging(printable(message))), "%\n")
