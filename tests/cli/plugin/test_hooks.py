"""How the hooks begin and end a run. The test plays Claude Code."""

import subprocess
import sys

import pytest

from gauntlet.cli.plugin import mailbox

from support.platforms import eventually
from support.plugin_session import Session


@pytest.fixture
def idle_session(tmp_path, monkeypatch):
    """A session with no run."""
    return Session(tmp_path, monkeypatch)


def type_command(session, **fields):
    """Type `/quality --help`, and return the hook's output."""
    cwd = str(session.mailbox.folder.parent)
    return session.hook(
        "UserPromptExpansion", command_name="gauntlet:quality", command_args="--help", cwd=cwd, **fields
    )


def test_the_hooks_import_nothing_that_is_slow_to_load():
    program = "import sys, gauntlet.cli.plugin.hooks; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert {"pydantic", "asyncio", "git"} & set(imported.split()) == set()


def test_a_second_command_is_refused(session):
    output = type_command(session)
    assert output["decision"] == "block"
    assert "is at work" in output["reason"]


def test_a_host_that_fails_pauses_its_run(session, monkeypatch):
    monkeypatch.setattr(mailbox, "PATIENCE_SECONDS", 0)
    session.hook("StopFailure", error="rate_limit")
    assert session.mailbox.get("stop") == "Claude Code could not go on (rate_limit)."


def test_no_run_begins_in_plan_mode(idle_session):
    assert "Leave plan mode" in type_command(idle_session, permission_mode="plan")["reason"]
    assert not idle_session.mailbox.folder.exists()


def test_no_run_begins_in_a_claude_code_that_is_too_old(idle_session, monkeypatch):
    monkeypatch.delenv("CLAUDE_PID")
    assert "claude update" in type_command(idle_session)["reason"]
    assert not idle_session.mailbox.folder.exists()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_slow_command_that_judged_nothing_is_not_called_clean(idle_session, monkeypatch):
    monkeypatch.setattr(mailbox, "PATIENCE_SECONDS", 0)
    assert type_command(idle_session) is None
    assert eventually(lambda: idle_session.mailbox.get("exit") == 0)

    message = idle_session.hook("Stop")["systemMessage"]

    assert "Usage: gauntlet quality" in message
    assert "verdict" not in message


def test_a_half_made_run_does_not_outlast_the_turn(idle_session):
    idle_session.mailbox.put("command", ["audit", ""])
    assert "decision" not in idle_session.hook("Stop")
    assert not idle_session.mailbox.folder.exists()
