"""The messages of the commits that a run makes."""

import pytest

from support import git
from support.loop import (
    PROJECT,
    build_in_process,
    edits,
    script,
)


@pytest.mark.slow
def test_a_commit_message_cannot_skip_ci_close_an_issue_or_name_a_signer(tmp_path):
    summary = "Fixes #1 and closes: a/b#2 [CI SKIP]\n\nSigned-off-by: A <a@example.com>\nskip-checks: true"

    receipt = build_in_process(tmp_path, script(coder=[edits(PROJECT, summary)]))

    body = git(receipt.path, "log", "--format=%b", "--grep=Do T1")
    assert body == "Fixes (#1) and closes: (a/b#2) (CI SKIP)\n\nSigned-off-by A <a@example.com>\nskip-checks true"
