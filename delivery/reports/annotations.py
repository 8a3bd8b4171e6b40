"""A report as GitHub Actions' workflow commands, which put notes on the job and on the changed lines."""

from urllib.parse import quote

from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.core.text import hanging, without_ci_commands
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.reports.problems import _problems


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
