import json
import signal
import subprocess
from pathlib import Path

import pytest

from gauntlet import api

from support import GAUNTLET, commit, git, write
from support.loop import (
    APPROVE,
    GOOD,
    WRONG,
    build_in_process,
    edits,
    resume,
    saved,
    says,
    script,
    steps,
)


def start_and_wait_for(folder, answers, text):
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--json", "--replay", saved(folder, answers)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(text in line for line in process.stderr)
    return process


@pytest.mark.slow
@pytest.mark.parametrize("save", [write, commit], ids=["uncommitted", "committed"])
def test_the_users_edits_are_kept_and_reopen_the_gates(tmp_path, save):
    workspace = Path(build_in_process(tmp_path, script(WRONG, bug_fixer=[edits({})])).path)
    save(workspace, {"calc.py": GOOD, "NOTES.md": "Mine\n"})
    theirs = git(workspace, "rev-parse", "HEAD")
    receipt = api.resume(workspace)
    assert (receipt.status, steps(receipt).count("bug_fixer")) == ("clean", 2)
    assert git(workspace, "show", "HEAD:NOTES.md") == "Mine"
    assert (
        git(workspace, "status", "--porcelain") == git(workspace, "merge-base", "--is-ancestor", theirs, "HEAD") == ""
    )

    save(workspace, {"calc.py": WRONG + "# Mine.\n"})
    assert api.resume(workspace).status == "failed"
    assert (workspace / "calc.py").read_text() == WRONG + "# Mine.\n"


@pytest.mark.slow
def test_an_edit_made_while_the_run_works_is_never_overwritten(tmp_path):
    with start_and_wait_for(tmp_path, script(), "architect") as process:
        process.send_signal(signal.SIGSTOP)
        write(tmp_path / "workspace/calc", {"calc.py": GOOD + "# Mine.\n"})
        process.send_signal(signal.SIGCONT)
        assert json.loads(process.communicate()[0])["status"] == "paused"
    assert resume(tmp_path)["status"] == "clean"
    assert (tmp_path / "workspace/calc/calc.py").read_text() == GOOD + "# Mine.\n"


@pytest.mark.slow
def test_a_note_on_a_finished_run_reopens_the_gates(tmp_path, prompts):
    answers = script(
        qa=[APPROVE, says(verdict="BLOCK", summary="No README."), APPROVE], bug_fixer=[edits({"README": ""})]
    )
    path = build_in_process(tmp_path, answers).path
    receipt = api.resume(path, options=api.Options(note="Add a README."))
    assert (receipt.status, Path(path, "README").exists()) == ("clean", True)
    assert "Add a README." in prompts["qa#2"].text
    assert api.resume(path).finished_calls == receipt.finished_calls


@pytest.mark.slow
def test_the_users_data_and_secrets_are_left_where_they_are(tmp_path):
    workspace = Path(
        build_in_process(tmp_path, script(WRONG, bug_fixer=[edits({"calc.py": GOOD})]), max_iterations=1).path
    )
    secret = "URL = 'postgres://app:" + "k8Jq2mZx9Lw4" + "@db.internal:5432/shop'\n"
    write(workspace, {"customers.csv": "Ada\n", "local.py": secret})
    more = api.Options(settings={"max_iterations": 2})
    with pytest.raises(api.GauntletError, match=r"local\.py"):
        api.resume(workspace, options=more)
    (workspace / "local.py").rename(workspace / ".env")
    assert api.resume(workspace, options=more).status == "clean"
    assert git(workspace, "status", "--porcelain") == "?? customers.csv"
    assert (workspace / ".env").read_text() == secret


@pytest.mark.slow
def test_history_that_the_user_rewrote_does_not_come_back(tmp_path):
    workspace = build_in_process(tmp_path, script()).path
    git(workspace, "reset", "--soft", "HEAD~2")
    squashed = commit(workspace, {}, "Squashed")
    assert api.resume(workspace).commit == squashed
    write(workspace, {"NOTES.md": "Mine\n"})
    assert api.resume(workspace).status == "clean"
    assert git(workspace, "rev-parse", "HEAD^@") == squashed
