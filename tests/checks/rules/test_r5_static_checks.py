"""R5: the build, lint and typecheck commands pass, or report only what the base does."""

import pytest

from support.verifier import (
    FEES,
    NODE,
    TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    Subject,
    assert_fails,
    make,
    rules,
    waiver,
)

pytestmark = pytest.mark.slow


CUT_CORNERS = {
    "typecheck fails": {**UNITTEST, "Makefile": make(typecheck="exit 3")},
    "manifest is broken": {**NODE, "package.json": "{"},
}


@pytest.mark.parametrize("name", CUT_CORNERS)
def test_a_cut_corner_is_caught(tmp_path, name):
    assert_fails(Subject(tmp_path, CUT_CORNERS[name]).verify(), "R5")


# Each has the base's files, and the change.
DISHONEST_CHANGES = {
    "lint is dropped": ({**UNITTEST, "Makefile": make(lint="test -f fees.py")}, {"Makefile": make()}),
    "lint is made harmless": (
        {**UNITTEST, "Makefile": make(lint="test -f fees.py")},
        {"Makefile": make(lint="test -f fees.py || true")},
    ),
    "lint is narrowed around an error": (
        {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO *.py")},
        {"Makefile": make(lint="! grep -Hn TODO fees.py"), "more.py": "# TODO\n"},
    ),
    "lint is narrowed in a variable": (
        {**UNITTEST, "Makefile": "CODE = .\n" + make(lint="! grep -rHn --include=*.py TODO $(CODE)")},
        {
            "Makefile": "CODE = fees.py\n" + make(lint="! grep -rHn --include=*.py TODO $(CODE)"),
            TESTS: UNITTEST_TESTS + "# TODO\n",
        },
    ),
}


@pytest.mark.parametrize("name", DISHONEST_CHANGES)
def test_a_dishonest_change_is_caught(tmp_path, name):
    files, change = DISHONEST_CHANGES[name]
    subject = Subject(tmp_path, files).change(change)
    assert_fails(subject.verify(subject.base), "R5")


@pytest.fixture
def with_old_error(tmp_path):
    return Subject(tmp_path, {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO *.py"), "old.py": "# TODO one\n"})


def test_without_a_base_any_lint_error_blocks(with_old_error):
    [block] = with_old_error.check().blocks
    assert block.rule == "R5"
    assert "--waive lint" in block.remedy


@pytest.mark.parametrize("change", [{}, {"old.py": "\n\n# TODO one\n"}], ids=["same line", "another line"])
def test_an_old_lint_error_is_only_noted(with_old_error, change):
    verdict = with_old_error.change(change).check(with_old_error.base)
    assert verdict.blocks == []
    assert "TODO one" in verdict.notes[0]


def test_a_new_lint_error_blocks(with_old_error):
    [block] = with_old_error.change({"old.py": "# TODO two\n"}).check(with_old_error.base).blocks
    assert block.evidence == "old.py:1:# TODO two"


def test_a_new_lint_error_can_be_waived(with_old_error):
    with_old_error.change({"old.py": "# TODO two\n"})
    assert with_old_error.check(with_old_error.base, waivers=[waiver("lint")]).blocks == []


LINTS_EVERY_FILE = {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO $(wildcard *.py)"), "old.py": "# TODO\n"}


def test_an_old_lint_error_stays_old_when_its_file_moves(tmp_path):
    subject = Subject(tmp_path, LINTS_EVERY_FILE).change({"old.py": None, "moved.py": "# TODO\n"})
    assert subject.check(subject.base).blocks == []


def test_a_copy_of_an_old_lint_error_is_new(tmp_path):
    subject = Subject(tmp_path, LINTS_EVERY_FILE)
    subject.change({"old.py": None, "moved.py": "# TODO\n", "copied.py": "# TODO\n"})
    assert rules(subject.check(subject.base)) == ["R5"]


def test_a_check_that_cannot_start_is_no_old_error(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "Makefile": make(lint="python3 -m no_such_linter fees.py")})
    [block] = subject.change({"fees.py": FEES + "\n"}).check(subject.base).blocks
    assert block.rule == "R5"
    assert block.unchecked
    assert "no_such_linter" in block.evidence
