"""Which of a role's edits are kept."""

import pytest

from support import git
from support.loop import (
    APPROVE,
    GOOD,
    PROJECT,
    WRONG,
    build_in_process,
    edits,
    script,
    unit_test,
)

pytestmark = pytest.mark.slow


def test_a_reviewers_edits_never_reach_the_tree(tmp_path):
    meddling = APPROVE | {"files": {"calc.py": WRONG, "qa.txt": "Mine"}}

    receipt = build_in_process(tmp_path, script(qa=[meddling]))

    assert receipt.status == "clean", receipt.reason
    assert git(receipt.path, "show", "HEAD:calc.py") == GOOD.strip()
    assert "qa.txt" not in git(receipt.path, "ls-files")


def test_the_fixer_is_told_of_a_file_that_git_ignored(tmp_path, prompts):
    files = {"sample.db": "8", "tests/test_data.py": unit_test("open('sample.db').read(), '8'")}
    answers = script(coder=[edits(PROJECT | files)], bug_fixer=[edits(files | {".gitignore": "!sample.db\n"})])

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    after_heading = prompts["bug_fixer#1"].text.partition("# Edits that were not kept")[2]
    section = after_heading.partition("#")[0]
    assert "sample.db" in section
