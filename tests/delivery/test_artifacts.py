"""The Markdown files under tasks/."""

import re

import pytest

from gauntlet.delivery.artifacts import render_artifact

from support.delivery import full_receipt
from support.reports import just_begun, render_all


def test_a_run_with_nothing_done_yet_has_every_artifact():
    assert {"plan.md", "coder_report.md", "fix_log.md", "routing_ledger.md"} < set(render_all(just_begun()))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("todo.md", "no plan yet"),
        ("verification_report.md", "has not run yet"),
        ("bug_report.md", "Nothing has been checked yet"),
        ("qa_report.md", "No review"),
    ],
)
def test_a_run_with_nothing_done_yet_claims_nothing(name, words):
    assert words in render_artifact(name, just_begun())


def test_finished_tasks_are_ticked():
    text = render_artifact("todo.md", full_receipt())
    assert re.findall(r"\[(.)\] \*\*(T\d)", text) == [("x", "T1"), (" ", "T2")]


def test_open_findings_come_before_closed_ones():
    text = render_artifact("bug_report.md", full_receipt())
    assert re.findall(r"## (Open|Closed|F\d)", text) == ["Open", "F2", "Closed", "F1", "F3"]


def test_a_verdict_on_an_earlier_tree_is_marked():
    assert "does not cover it" in render_artifact("security_report.md", full_receipt(tree="c" * 40))
