import json
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from gauntlet import api

from support import GAUNTLET, commit, gauntlet, git, write
from support.loop import (
    APPROVE,
    GOOD,
    PROJECT,
    WRONG,
    build,
    build_in_process,
    edits,
    plan,
    resume,
    saved,
    says,
    script,
    steps,
    task,
)

pytestmark = pytest.mark.slow


def journal_of(folder):
    return next(Path(folder).glob("workspace/calc/.git/gauntlet/runs/*/journal.jsonl"))


def start_and_wait_for(folder, answers, text):
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--json", "--replay", saved(folder, answers)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(text in line for line in process.stderr)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_run_is_refused_and_an_interrupted_one_goes_on(tmp_path, number):
    with start_and_wait_for(tmp_path, script(qa=[APPROVE | {"seconds": 600}]), " qa ") as process:
        refused = resume(tmp_path)
        assert (refused.code, f"process {process.pid}" in refused["reason"]) == (2, True)
        assert gauntlet("status", cwd=tmp_path)["runs"][0]["live"]
        process.send_signal(number)
        assert (json.loads(process.stdout.read())["status"], process.wait()) == ("paused", 130)
    status = gauntlet("status", "workspace/calc", cwd=tmp_path)
    assert (status.code, status["live"], status["next_step"]) == (4, False, "gauntlet --resume workspace/calc")
    ended = resume(tmp_path, "--replay", saved(tmp_path, script()))
    assert (ended["status"], ended["calls"]) == ("clean", 6)


def test_no_process_or_worktree_outlives_a_run_that_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "tmp"))
    scratch.mkdir()
    hanging = PROJECT | {"tests/test_hang.py": "import time\n\ntime.sleep(600)\n"}
    with start_and_wait_for(tmp_path, script(coder=[edits(hanging)]), "unittest") as process:
        while not any(
            "unittest" in " ".join(c.cmdline()) for c in psutil.Process(process.pid).children(True) if c.is_running()
        ):
            time.sleep(0.1)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert [child for child in psutil.wait_procs(children, timeout=20)[1] if child.status() != "zombie"] == []
    assert list(scratch.glob("gauntlet-work-*"))
    gauntlet("verify", tmp_path / "workspace/calc", cwd=tmp_path)
    assert not list(scratch.glob("gauntlet-work-*"))


def test_a_full_disk_and_the_torn_line_that_it_leaves_lose_nothing(tmp_path):
    expected = build_in_process(tmp_path, script())
    size = Path(expected.file).with_name("journal.jsonl").stat().st_size
    command = [GAUNTLET, "Double numbers.", "--name", "calc", "--json", "--replay", saved(tmp_path, script())]
    full = subprocess.run(["prlimit", f"--fsize={size - 3000}", *command], cwd=tmp_path, capture_output=True, text=True)
    assert (full.returncode, "File too large" in json.loads(full.stdout)["reason"]) == (2, True), full.stderr
    assert not journal_of(tmp_path).read_bytes().endswith(b"\n")
    ended = resume(tmp_path)
    assert (ended["status"], ended["tree"], ended["calls"]) == ("clean", expected.tree, 6)


def test_a_newer_or_damaged_journal_is_refused_and_left_alone(tmp_path):
    build(tmp_path, script(), "--plan-only")
    journal = journal_of(tmp_path)
    whole = journal.read_bytes()
    for content, said in ((whole.replace(b'{"format":1}', b'{"format":2}'), "Upgrade"), (whole + b"?\n", "damaged")):
        journal.write_bytes(content)
        refused = resume(tmp_path)
        assert (refused.code, said in refused["reason"], journal.read_bytes()) == (2, True, content)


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


def test_an_edit_made_while_the_run_works_is_never_overwritten(tmp_path):
    with start_and_wait_for(tmp_path, script(), "architect") as process:
        process.send_signal(signal.SIGSTOP)
        write(tmp_path / "workspace/calc", {"calc.py": GOOD + "# Mine.\n"})
        process.send_signal(signal.SIGCONT)
        assert json.loads(process.communicate()[0])["status"] == "paused"
    assert resume(tmp_path)["status"] == "clean"
    assert (tmp_path / "workspace/calc/calc.py").read_text() == GOOD + "# Mine.\n"


def test_a_workspace_that_was_moved_to_another_user_resumes(tmp_path):
    build(tmp_path, script(), "--plan-only")
    moved = (tmp_path / "workspace/calc").rename(tmp_path / "elsewhere")
    ended = gauntlet("--resume", moved, cwd=tmp_path, env={"GAUNTLET_HOME": str(tmp_path / "other")})
    assert (ended["status"], ended["calls"], ended["path"]) == ("clean", 6, str(moved))


def test_the_budget_pauses_before_the_cap_counting_calls_in_flight(tmp_path):
    answers = script(architect=[plan(*(task(f"T{n}") for n in range(4)))])
    answers = {key: [entry | {"cost_usd": 1, "seconds": 0.1} for entry in entries] for key, entries in answers.items()}
    paused = build(tmp_path, answers, "--budget", 3.5)
    assert (paused.code, paused["cost_usd"], paused["calls"]) == (4, 3, 3)
    assert "Budget: $3.50" in paused.stderr
    assert resume(tmp_path)["calls"] == 3
    ended = resume(tmp_path, "--budget", 9)
    assert (ended["status"], ended["cost_usd"], ended["calls"]) == ("clean", 9, 9)


def test_a_note_on_a_finished_run_reopens_the_gates(tmp_path, prompts):
    answers = script(
        qa=[APPROVE, says(verdict="BLOCK", summary="No README."), APPROVE], bug_fixer=[edits({"README": ""})]
    )
    path = build_in_process(tmp_path, answers).path
    receipt = api.resume(path, options=api.Options(note="Add a README."))
    assert (receipt.status, Path(path, "README").exists()) == ("clean", True)
    assert "Add a README." in prompts["qa#2"].text
    assert api.resume(path).finished_calls == receipt.finished_calls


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


def test_history_that_the_user_rewrote_does_not_come_back(tmp_path):
    workspace = build_in_process(tmp_path, script()).path
    git(workspace, "reset", "--soft", "HEAD~2")
    squashed = commit(workspace, {}, "Squashed")
    assert api.resume(workspace).commit == squashed
    write(workspace, {"NOTES.md": "Mine\n"})
    assert api.resume(workspace).status == "clean"
    assert git(workspace, "rev-parse", "HEAD^@") == squashed


def test_a_verdict_from_before_the_settings_changed_is_not_offered_as_the_best(tmp_path):
    path = build_in_process(tmp_path, script(), max_iterations=1).path
    receipt = api.resume(path, options=api.Options(settings={"verify": {"lint_command": "false"}}))
    assert (receipt.status, receipt.verification.status) == ("failed", "failed")
