"""How the hooks begin and end a run. The test plays Claude Code."""

import pytest

from gauntlet.cli.plugin import mailbox as native_mailbox

from support.platforms import eventually
from support.plugin_session import Session


def test_a_second_command_is_refused_and_a_host_that_fails_pauses_its_run(session, monkeypatch):
    second = session.hook("UserPromptExpansion", command_name="gauntlet:audit", command_args="")
    assert second["decision"] == "block" and "is at work" in second["reason"]
    monkeypatch.setattr(native_mailbox, "PATIENCE_SECONDS", 0)
    session.hook("StopFailure", error="rate_limit")
    assert session.mailbox.get("stop") == "Claude Code could not go on (rate_limit)."


@pytest.fixture
def typing(tmp_path, monkeypatch):
    """A session with no run, and a way to type a slash command in it."""
    session = Session(tmp_path, monkeypatch)
    event = {"command_name": "gauntlet:quality", "command_args": "--help", "cwd": str(tmp_path)}
    return session, lambda **more: session.hook("UserPromptExpansion", **event, **more)


def test_a_session_that_could_not_serve_a_run_begins_none(typing, monkeypatch):
    session, command = typing
    assert "Leave plan mode" in command(permission_mode="plan")["reason"]
    monkeypatch.delenv("CLAUDE_PID")
    assert "claude update" in command()["reason"]
    assert not session.mailbox.folder.exists()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_slow_command_that_judged_nothing_is_not_called_clean(typing, monkeypatch):
    session, command = typing
    monkeypatch.setattr(native_mailbox, "PATIENCE_SECONDS", 0)
    assert command() is None
    assert eventually(lambda: session.mailbox.get("exit") == 0)
    message = session.hook("Stop")["systemMessage"]
    assert "Usage: gauntlet quality" in message and "verdict" not in message


def test_a_half_made_run_does_not_outlast_the_turn(typing):
    session, _ = typing
    session.mailbox.put("command", ["audit", ""])
    assert "decision" not in session.hook("Stop")
    assert not session.mailbox.folder.exists()
