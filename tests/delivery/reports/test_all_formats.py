"""What must hold of every report, whatever its format."""

import re
from xml.etree import ElementTree

import pytest

from gauntlet.delivery.artifacts import ARTIFACTS
from gauntlet.delivery.reports import render

from support.delivery import full_receipt
from support.reports import FORMATS, HOSTILE, parse_markdown, render_all


@pytest.mark.parametrize("name", [*ARTIFACTS, "markdown"])
def test_hostile_text_adds_no_element_link_or_mention_to_markdown(name):
    hostile = parse_markdown(render_all(full_receipt(HOSTILE))[name])
    # With a fence of its own, so that it is laid out as the hostile text is.
    harmless = parse_markdown(render_all(full_receipt("Plain ``` text"))[name])
    assert hostile.elements == harmless.elements
    assert not re.search(r"@octocat|#12|https:|www\.", hostile.words)
    assert "<script>" in hostile.words


def test_the_findings_of_a_dropped_round_block_nothing():
    undone = [tracked.model_copy(update={"fate": "undone"}) for tracked in full_receipt().cases]
    receipt = full_receipt(mode="quality", status="clean", tree="c" * 40, verification=None, cases=undone)
    reports = render_all(receipt)
    assert ElementTree.fromstring(reports["junit"]).get("failures") == "0"
    assert "::error" not in reports["github"]
    for page in ("html", "markdown"):
        assert "What blocks" not in reports[page], page
        assert "Undone" in reports[page], page


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"account": "script"}, "answers were scripted"),
        ({"account": "host"}, "ran in Claude Code"),
        ({"sandboxed": False}, "without the sandbox"),
    ],
)
def test_every_report_says_what_was_unusual_about_the_run(changes, words):
    assert [name for name, text in render_all(full_receipt(**changes)).items() if words not in text] == []
    assert [name for name, text in render_all(full_receipt()).items() if words in text] == []


@pytest.mark.parametrize("format", FORMATS)
def test_skips_waivers_and_unproven_requirements_are_in_every_report(format):
    text = render(full_receipt(), format)
    assert "1 test skipped" in text
    assert "1 waiver" in text
    assert "no passing test: R2" in text
