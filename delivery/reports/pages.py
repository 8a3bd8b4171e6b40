"""The reports for people: HTML, and Markdown that fits a pull request. Their sections are in delivery/templates/."""

from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery.reports.timeline import timeline
from gauntlet.delivery.templating import render_template

MAX_MARKDOWN = 60_000
"""GitHub refuses a pull request whose text is over 65,536 characters."""


def _html(receipt: Receipt) -> str:
    return render_template("report.html.j2", receipt, timeline=timeline(receipt))


def _markdown(receipt: Receipt) -> str:
    text = render_template("report.md.j2", receipt)
    if len(text) <= MAX_MARKDOWN:
        return text
    # The note goes first, since the cut may fall inside a fence. Whole lines keep every escape whole.
    return "> Cut short for length. The HTML report has it all.\n\n" + text[: text.rindex("\n", 0, MAX_MARKDOWN) + 1]
