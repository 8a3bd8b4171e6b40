"""The HTML and Markdown reports."""

import re
from html.parser import HTMLParser

import pytest

from gauntlet.core.records.calls import Tokens
from gauntlet.delivery.artifacts import render_artifact
from gauntlet.delivery.reports import render

from support.delivery import full_receipt
from support.reports import HOSTILE


class Page(HTMLParser):
    """An HTML page as its elements, each with the names of its attributes, and its text."""

    def __init__(self, html):
        super().__init__()
        self.elements = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def test_hostile_text_adds_no_element_to_the_page_and_is_shown():
    page = Page(render(full_receipt(HOSTILE), "html"))
    assert page.elements == Page(render(full_receipt("One `span` of code"), "html")).elements
    assert '"><script>alert(1)</script>' in page.text


def test_the_page_runs_no_script_and_loads_nothing():
    for tag, attributes in Page(render(full_receipt(HOSTILE), "html")).elements:
        assert tag != "script"
        assert "src" not in attributes, tag
        assert "href" not in attributes, tag


def test_the_page_adds_up_each_roles_calls():
    calls = [
        call.model_copy(update={"tokens": Tokens(input=600, cached=50, output=7)}) for call in full_receipt("m").calls
    ]
    text = " ".join(Page(render(full_receipt("m", calls=calls), "html")).text.split())
    assert "Coder m (m) 2 40.0 s 1,200 in (100 cached), 14 out $0.50" in text


def test_the_bases_tests_are_not_said_to_hold_when_no_test_ran():
    seen = {"tree": "a" * 40, "base": "b" * 40, "blocks": [{"rule": "R1", "title": "The install failed"}]}
    assert "| R4: The base's tests still hold | not run |" in render(full_receipt(verification=seen), "markdown")


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_subscriptions_cost_is_marked_as_an_estimate(format):
    assert "$0.75 (estimate)" in render(full_receipt(account="subscription"), format)


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_an_unknown_cost_is_not_shown_as_zero(format):
    unpriced = [call.model_copy(update={"cost_usd": None}) for call in full_receipt().calls]
    text = render(full_receipt(calls=unpriced), format)
    assert "unknown" in text
    assert "$0.00" not in text


def test_markdown_fits_a_pull_request():
    receipt = full_receipt("word " * 500)
    text = render(receipt.model_copy(update={"cases": receipt.cases * 50}), "markdown")
    assert 50_000 < len(text) < 65_536
    assert text.startswith("> Cut short")


class TestProbesAreNamedInTheFieldsWords:
    @pytest.fixture
    def receipt(self):
        probes = [
            {"rule": "R2", "file": "test_a.py", "change": "one", "noticed": True},
            {"rule": "R2", "file": "test_b.py", "change": "two", "noticed": False},
            {"rule": "R3", "file": "a.py", "change": "three", "noticed": True, "noticed_by": "test_a"},
            {"rule": "R3", "file": "b.py", "change": "four", "noticed": False},
        ]
        return full_receipt(verification={"tree": "a" * 40, "probes": probes})

    def test_the_rules_count_them(self, receipt):
        text = render(receipt, "markdown")
        assert "1 of 2 planted failures reported" in text
        assert "(mutation testing) | passed | 1 of 2 mutants killed" in text

    def test_the_page_tags_each(self, receipt):
        text = " ".join(Page(render(receipt, "html")).text.split())
        assert "reported test_a.py one missed test_b.py two killed a.py three by test_a survived b.py four" in text

    def test_the_verification_report_lists_each(self, receipt):
        text = render_artifact("verification_report.md", receipt)
        results = re.findall(r"(?m)^\| R[23] \|.* \| (.+) \|$", text)
        assert results == ["reported", "**missed**", "killed by `test_a`", "**survived**"]
