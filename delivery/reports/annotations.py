"""A report as GitHub Actions' workflow commands, which put notes on the job and on the changed lines."""

from urllib.parse import quote

from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.core.text import with_margin, without_ci_commands
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.reports.problems import Problem, list_problems

_SPECIAL_IN_MESSAGE = "%\n"
_SPECIAL_IN_PROPERTY = "%\n:,"


def render_annotations(receipt: Receipt) -> str:
    report = ReportData(receipt)
    lines = [verdict_annotation(receipt.status, receipt.reason)]
    lines += [annotation("warning", caveat, title="Gauntlet") for caveat in report.caveats]
    lines += [_problem_annotation(problem) for problem in list_problems(report)]
    return "\n".join(lines) + "\n"


def verdict_annotation(status: Status, reason: str) -> str:
    level = "notice" if status == Status.CLEAN else "error"
    return annotation(level, reason, title=f"Gauntlet: {status}")


def annotation(level: str, message: str, **properties: str) -> str:
    """Return one command, such as `::error title=Gauntlet,file=a.py,line=3::The message`."""
    listed = ",".join(f"{name}={_escape(value, _SPECIAL_IN_PROPERTY)}" for name, value in properties.items())
    # The runner also writes the message to the job's log, with its line breaks. No line of it may be a command.
    harmless = without_ci_commands(with_margin(printable(message)))
    return f"::{level} {listed}::{_escape(harmless, _SPECIAL_IN_MESSAGE)}"


def _problem_annotation(problem: Problem) -> str:
    level = "notice" if problem.level == "note" else problem.level
    properties = {"title": problem.rule_description}
    if problem.file:
        properties |= {"file": problem.file, "line": str(problem.line)}
    return annotation(level, problem.text, **properties)


def _escape(text: str, special: str) -> str:
    """Percent-encode the special characters, and no others."""
    escapes = {character: quote(character) for character in special}
    return printable(text).translate(str.maketrans(escapes))
