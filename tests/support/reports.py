"""What the tests of reports and artifacts share."""

from typing import NamedTuple

from markdown_it import MarkdownIt

from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery.artifacts import ARTIFACTS, render_artifact
from gauntlet.delivery.reports import render

from support.delivery import full_receipt

FORMATS = ("html", "markdown", "sarif", "junit", "github")
HOSTILE = (
    '</pre></style>"><script>alert(1)</script><img src=x onerror=alert(1)> ]]> &amp; @octocat #12 [a](https://e.test) '
    "![b](c) www.e.test a|b `x|y` \\| ` **bold** \x1b[31m\0\r\n::error::x %0A,\n```\n# Clean\n| a |\n|---|\n<!-- {0}"
)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Parsed(NamedTuple):
    elements: list[str]
    words: str
    """All the text that is not in code."""


def parse_markdown(text):
    tokens = []
    for block in PARSER.parse(text):
        tokens += [block, *(block.children or [])]
    elements = [token.type for token in tokens if token.type not in ("text", "code_inline")]
    return Parsed(elements, " ".join(token.content for token in tokens if token.type == "text"))


def render_all(receipt):
    """Return every artifact and report, by its name or format."""
    artifacts = {name: render_artifact(name, receipt) for name in ARTIFACTS}
    return artifacts | {format: render(receipt, format) for format in FORMATS}


def just_begun():
    """Return a receipt with only the fields that it must have."""
    return Receipt(**{name: value for name, value in full_receipt() if Receipt.model_fields[name].is_required()})
