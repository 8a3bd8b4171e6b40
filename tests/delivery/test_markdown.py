"""Escaping text for Markdown."""

from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from gauntlet.delivery import markdown

from support.reports import parse_markdown

PIECES = [*"`\\|*_~[]()<>!#-+=:&$ \n\t1.a", "@me", "``", "    ", "&lt;", "<b>", "http://e.test", "---", "é"]
any_text = st.lists(st.sampled_from(PIECES), max_size=12).map(lambda pieces: "".join(pieces) + "z")
repeatable = settings(max_examples=400, derandomize=True, database=None, deadline=None)
TABLE = "| a | b |\n|---|---|\n| {} | last |"
SURROUNDINGS = [
    ("{}", markdown.inline),
    ("- {}\n- b", markdown.inline),
    ("{}", markdown.code),
    ("{}\n\nafter", markdown.fenced),
    (TABLE, partial(markdown.inline, in_table=True)),
    (TABLE, partial(markdown.code, in_table=True)),
]


@given(any_text)
@repeatable
def test_any_text_stays_text_in_a_line_a_cell_or_a_fence(text):
    for template, escape in SURROUNDINGS:
        parsed = parse_markdown(template.format(escape(text)))
        harmless = parse_markdown(template.format(escape("z")))
        words_after_it = harmless.words.rpartition("z")[2].strip()
        assert parsed.elements == harmless.elements, template
        assert parsed.words.endswith(words_after_it), template
        assert "@me" not in parsed.words, template
        assert "://" not in parsed.words, template


@given(any_text)
@repeatable
def test_any_prose_becomes_only_paragraphs_lists_or_a_fence(text):
    allowed = ("paragraph", "inline", "softbreak", "fence", "bullet_list", "ordered_list", "list_item")
    elements = parse_markdown(markdown.prose(text)).elements
    assert [element for element in elements if not element.startswith(allowed)] == []


def test_all_that_github_takes_for_an_address_is_put_in_code():
    assert markdown.inline("a@b.c a@.c a@-b.c") == "`a@b.c` `a@.c` `a@-b.c`"


def test_ordinary_prose_is_not_littered_with_escapes():
    text = "Call `add_item(x)` from todo_list.py, then pay $5 (or 10% & more)."
    assert markdown.inline(text) == text
