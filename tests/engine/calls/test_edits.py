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


@pytest.mark.slow
def test_a_reviewers_edits_never_reach_the_tree(tmp_path):
    receipt = build_in_process(tmp_path, script(qa=[APPROVE | {"files": {"calc.py": WRONG, "qa.txt": "Mine"}}]))
    assert receipt.status == "clean"
    assert git(receipt.path, "show", "HEAD:calc.py") == GOOD.strip()
    assert "qa.txt" not in git(receipt.path, "ls-files")


@pytest.mark.slow
def test_the_fixer_is_told_of_a_file_that_git_ignored(tmp_path, prompts):
    needs_it = {"sample.db": "8", "tests/test_data.py": unit_test("open('sample.db').read(), '8'")}
    answers = script(coder=[edits(PROJECT | needs_it)], bug_fixer=[edits(needs_it | {".gitignore": "!sample.db\n"})])
    assert build_in_process(tmp_path, answers).status == "clean"
    assert "sample.db" in prompts["bug_fixer#1"].text.partition("# Files that were not kept")[2].partition("#")[0]
