"""A receipt as a report: a page for people, or a format that CI systems read.

To add a format, write a function from a receipt to text, and name it in `Format` and `_RENDERERS`.
"""

from collections.abc import Callable
from typing import Literal

from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery.reports.annotations import render_annotations
from gauntlet.delivery.reports.junit import render_junit
from gauntlet.delivery.reports.pages import render_html, render_markdown
from gauntlet.delivery.reports.sarif import render_sarif

Format = Literal["html", "markdown", "sarif", "junit", "github"]

_RENDERERS: dict[Format, Callable[[Receipt], str]] = {
    "html": render_html,
    "markdown": render_markdown,
    "sarif": render_sarif,
    "junit": render_junit,
    "github": render_annotations,
}


def render(receipt: Receipt, format: Format) -> str:
    return _RENDERERS[format](receipt)
