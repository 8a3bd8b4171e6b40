"""The two Jinja environments. In each, a value is escaped unless a filter has already made it safe."""

import re
import time
from functools import cache, partial
from typing import TYPE_CHECKING

from gauntlet.core.paths import SHIPPED
from gauntlet.core.records.receipt import Receipt
from gauntlet.core.text import clip, counted
from gauntlet.delivery import markdown, report_data, wording

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = SHIPPED / "delivery/templates"


def render_template(name: str, receipt: Receipt, **values: object) -> str:
    template = environment(html=name.endswith(".html.j2")).get_template(name)
    return template.render(receipt=receipt, report=report_data.ReportData(receipt), **values).strip() + "\n"


@cache
def environment(html: bool) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context

    # With a context, Jinja leaves the templates' own text alone and finalizes only values.
    @pass_context
    def escaped(_: object, value: object) -> object:
        if html:
            return value if hasattr(value, "__html__") else markdown.printable(value)
        return markdown.inline(value)

    jinja = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        autoescape=html,
        finalize=escaped,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.globals.update(FATES=wording.FATES, place=wording.place)
    jinja.filters.update(
        cell=partial(markdown.inline, in_table=True),
        code=markdown.code,
        code_cell=partial(markdown.code, in_table=True),
        fenced=markdown.fenced,
        bullets=markdown.bullets,
        prose=markdown.prose,
        spans=_with_code_spans,
        clip=clip,
        counted=counted,
        duration=wording.duration,
        cost=wording.cost_of,
        model=wording.model_of,
        role=wording.role_name,
        moment=lambda seconds: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds)),
        short=lambda git_id: git_id[:10],
    )
    return jinja


def _with_code_spans(text: str) -> str:
    """HTML in which backticks, as models write them, mark code."""
    from markupsafe import Markup, escape

    return Markup(re.sub(r"(?<!`)`([^`\n]+)`(?!`)", r"<code>\1</code>", str(escape(markdown.printable(text)))))
