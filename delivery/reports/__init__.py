"""A receipt as a report: a page for people, or a format that CI systems read."""

from typing import Literal

from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery.reports.annotations import _github
from gauntlet.delivery.reports.junit import _junit
from gauntlet.delivery.reports.pages import _html, _markdown
from gauntlet.delivery.reports.sarif import _sarif

Format = Literal["html", "markdown", "sarif", "junit", "github"]


def render(receipt: Receipt, format: Format) -> str:
    return {"html": _html, "markdown": _markdown, "sarif": _sarif, "junit": _junit, "github": _github}[format](receipt)
