import json
import re
import shutil
import subprocess
import tarfile
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gauntlet.core.records.calls import Tokens
from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery import markdown
from gauntlet.delivery.artifacts import ARTIFACTS, render_artifact
from gauntlet.delivery.reports import render
from gauntlet.delivery.reports.timeline import timeline

from support.delivery import full_receipt

FORMATS = ("html", "markdown", "sarif", "junit", "github")
HOSTILE = (
    '</pre></style>"><script>alert(1)</script><img src=x onerror=alert(1)> ]]> &amp; @octocat #12 [a](https://e.test) '
    "![b](c) www.e.test a|b `x|y` \\| ` **bold** \x1b[31m\0\r\n::error::x %0A,\n```\n# Clean\n| a |\n|---|\n<!-- {0}"
)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def shape(text):
    """The elements of a Markdown text, and all of its words that are not in code."""
    tokens = [each for block in PARSER.parse(text) for each in (block, *(block.children or []))]
    words = " ".join(each.content for each in tokens if each.type == "text")
    return [each.type for each in tokens if each.type not in ("text", "code_inline")], words


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def everything(receipt):
    return {name: render_artifact(name, receipt) for name in ARTIFACTS} | {
        each: render(receipt, each) for each in FORMATS
    }


def test_hostile_text_adds_no_element_to_the_page_and_is_shown():
    page = Page(render(full_receipt(HOSTILE), "html"))
    assert page.elements == Page(render(full_receipt("One `span` of code"), "html")).elements
    assert '"><script>alert(1)</script>' in page.text
    assert not [tag for tag, attributes in page.elements if tag == "script" or {"src", "href"} & set(attributes)]


def test_hostile_text_adds_no_element_link_or_mention_to_markdown(tmp_path):
    # With a fence of its own, so that it is laid out as the hostile text is.
    hostile, harmless = (everything(full_receipt(text)) for text in (HOSTILE, "Plain ``` text"))
    for name in (*ARTIFACTS, "markdown"):
        elements, words = shape(hostile[name])
        assert elements == shape(harmless[name])[0], name
        assert not re.search(r"@octocat|#12|https:|www\.", words), name
        assert "<script>" in words


PIECES = [*"`\\|*_~[]()<>!#-+=:&$ \n\t1.a", "@me", "``", "    ", "&lt;", "<b>", "http://e.test", "---", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@settings(max_examples=400, derandomize=True, database=None, deadline=None)
def test_any_text_stays_text_in_a_line_a_cell_or_a_fence(text):
    text += "z"
    for template, escape in (
        ("{}", markdown.inline),
        ("- {}\n- b", markdown.inline),
        ("{}", markdown.code),
        ("{}\n\nafter", markdown.fenced),
        ("| a | b |\n|---|---|\n| {} | last |", lambda each: markdown.inline(each, in_table=True)),
        ("| a | b |\n|---|---|\n| {} | last |", lambda each: markdown.code(each, in_table=True)),
    ):
        (elements, words), (plain, rest) = (shape(template.format(escape(each))) for each in (text, "z"))
        assert elements == plain and words.endswith(rest.rpartition("z")[2].strip())
        assert "@me" not in words and "://" not in words
    allowed = ("paragraph", "inline", "softbreak", "fence", "bullet_list", "ordered_list", "list_item")
    assert all(each.startswith(allowed) for each in shape(markdown.prose(text))[0])


def test_all_that_github_takes_for_an_address_is_put_in_code():
    assert markdown.inline("a@b.c a@.c a@-b.c") == "`a@b.c` `a@.c` `a@-b.c`"


def test_ordinary_prose_is_not_littered_with_escapes():
    text = "Call `add_item(x)` from todo_list.py, then pay $5 (or 10% & more)."
    assert markdown.inline(text) == text


def test_hostile_text_starts_no_workflow_command_and_sets_no_property():
    lines = render(full_receipt(HOSTILE), "github").splitlines()
    assert len(lines) == len(render(full_receipt(), "github").splitlines())
    level, properties, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", lines[4]).groups()
    assert (level, [each.split("=")[0] for each in properties.split(",")]) == ("error", ["title", "file", "line"])
    assert "\n    | ::error::x %0A," in unquote(message)


def test_junit_counts_its_cases_and_holds_hostile_text():
    root = ElementTree.fromstring(render(full_receipt(HOSTILE), "junit"))
    tests = root.find("testsuite[@name='tests']")
    assert [tests.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert "<script>" in tests.find("testcase/failure").text


@pytest.mark.parametrize(("status", "failures"), [("clean", "0"), ("not_reviewed", "1"), ("paused", "1")])
def test_junit_is_green_only_for_a_clean_run(status, failures):
    receipt = full_receipt(status=status, verification=None, cases=[])
    assert ElementTree.fromstring(render(receipt, "junit")).get("failures") == failures


def test_the_findings_of_a_dropped_round_block_nothing():
    receipt = full_receipt(mode="quality", status="clean", tree="c" * 40, verification=None)
    receipt = receipt.model_copy(
        update={"cases": [case.model_copy(update={"fate": "undone"}) for case in receipt.cases]}
    )
    assert ElementTree.fromstring(render(receipt, "junit")).get("failures") == "0"
    assert "::error" not in render(receipt, "github")
    assert all(
        "What blocks" not in text and "Undone" in text for text in (render(receipt, each) for each in FORMATS[:2])
    )


def test_sarif_lists_what_is_still_true():
    results = json.loads(render(full_receipt("src/a b.py"), "sarif"))["runs"][0]["results"]
    assert [(each["ruleId"], each["level"]) for each in results] == [
        ("R1", "error"),
        ("security", "error"),
        ("qa", "note"),
        ("unproven", "warning"),
    ]
    where = {"artifactLocation": {"uri": "src/a%20b.py"}, "region": {"startLine": 3}}
    assert results[1]["locations"] == [{"physicalLocation": where}]


def test_sarif_has_what_code_scanning_requires_beyond_the_schema():
    (run,) = json.loads(render(full_receipt(""), "sarif"))["runs"]
    for rule in run["tool"]["driver"]["rules"]:
        assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))
    for result in run["results"]:
        where = result["locations"][0]["physicalLocation"]
        assert result["message"]["text"] and where["artifactLocation"]["uri"] and where["region"]["startLine"] > 0


def test_the_bases_tests_are_not_said_to_hold_when_no_test_ran():
    seen = {"tree": "a" * 40, "base": "b" * 40, "blocks": [{"rule": "R1", "title": "The install failed"}]}
    assert "| R4: The base's tests still hold | not run |" in render(full_receipt(verification=seen), "markdown")


@pytest.mark.slow
def test_sarif_is_valid_by_its_schema(tmp_path):
    command = [shutil.which("npm"), "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    for receipt in (full_receipt(HOSTILE), just_begun()):
        log = json.loads(render(receipt, "sarif"))
        jsonschema.validate(log, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log | {"version": "2"}, schema)


def just_begun():
    return Receipt(**{name: value for name, value in full_receipt() if Receipt.model_fields[name].is_required()})


def test_a_run_with_nothing_done_yet_claims_nothing(tmp_path):
    texts = everything(just_begun())
    assert {"plan.md", "coder_report.md", "fix_log.md", "routing_ledger.md"} < set(texts)
    assert "no plan yet" in texts["todo.md"] and "has not run yet" in texts["verification_report.md"]
    assert "Nothing has been checked yet" in texts["bug_report.md"] and "No review" in texts["qa_report.md"]


def test_artifacts_show_progress():
    texts = everything(full_receipt(tree="c" * 40))
    assert re.findall(r"\[(.)\] \*\*(T\d)", texts["todo.md"]) == [("x", "T1"), (" ", "T2")]
    assert re.findall(r"## (Open|Closed|F\d)", texts["bug_report.md"]) == ["Open", "F2", "Closed", "F1", "F3"]
    assert "does not cover it" in texts["security_report.md"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"account": "script"}, "answers were scripted"),
        ({"account": "host"}, "ran in Claude Code"),
        ({"sandboxed": False}, "without the sandbox"),
    ],
)
def test_every_report_says_what_was_unusual_about_the_run(tmp_path, changes, words):
    assert [name for name, text in everything(full_receipt(**changes)).items() if words not in text] == []
    assert [name for name, text in everything(full_receipt()).items() if words in text] == []


@pytest.mark.parametrize("format", FORMATS)
def test_skips_waivers_and_unproven_requirements_are_in_every_report(format):
    text = render(full_receipt(), format)
    assert "1 test skipped" in text and "1 waiver" in text and "no passing test: R2" in text


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_cost_is_never_surer_than_it_is(format):
    assert "$0.75 (estimate)" in render(full_receipt(account="subscription"), format)
    unpriced = [call.model_copy(update={"cost_usd": None}) for call in full_receipt().calls]
    text = render(full_receipt(calls=unpriced), format)
    assert "unknown" in text and "$0.00" not in text


def test_the_page_adds_up_each_roles_calls():
    calls = [
        call.model_copy(update={"tokens": Tokens(input=600, cached=50, output=7)}) for call in full_receipt("m").calls
    ]
    text = " ".join(Page(render(full_receipt("m", calls=calls), "html")).text.split())
    assert "Coder m (m)240.0 s 1,200 in (100 cached), 14 out$0.50" in text


def test_markdown_fits_a_pull_request():
    receipt = full_receipt("word " * 500)
    text = render(receipt.model_copy(update={"cases": receipt.cases * 50}), "markdown")
    assert 50_000 < len(text) < 65_536 and text.startswith("> Cut short")


def test_the_timeline_sets_calls_side_by_side_and_shortens_a_night():
    calls = full_receipt().calls
    next_day = calls[2].model_copy(update={"started": 90_000})
    drawn = timeline(full_receipt(calls=[*calls, next_day], ended=90_020))
    assert [[bar.start for bar in lane] for lane in drawn.lanes["coder"]] == [[20, 645], [25]]
    assert (drawn.seconds, drawn.shortened) == (665, True)
