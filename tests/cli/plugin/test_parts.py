"""The plugin's files against the engine's roles, and the parts that need no Claude Code."""

import asyncio
import itertools
import json
import os
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import frontmatter
import pytest

from gauntlet import __version__
from gauntlet.cli.plugin import host as native
from gauntlet.cli.plugin import mailbox as native_mailbox
from gauntlet.cli.plugin.engine import SLASH_COMMANDS, arguments_of
from gauntlet.cli.plugin.guard import Guard
from gauntlet.cli.plugin.hooks import handle_event
from gauntlet.cli.plugin.mailbox import Mailbox
from gauntlet.cli.plugin.permissions import NEXT_COMMAND, STOP_COMMAND
from gauntlet.core.config import known_roles, load_settings
from gauntlet.core.records.answers import Work
from gauntlet.core.records.calls import Step
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.status import GauntletError, Paused
from gauntlet.runtimes.base import Meter, Request

import support
from support.platforms import eventually
from support.plugin import PLUGIN


def test_every_role_has_a_subagent_and_only_authors_can_write():
    files = {file.stem: frontmatter.load(file) for file in PLUGIN.glob("agents/*.md")}
    assert set(native.SUBAGENTS) <= set(known_roles())
    assert set(native.SUBAGENTS.values()) == {file["name"] for file in files.values()} == set(files)
    assert len(files) == 8
    assert len({file.content for file in files.values()}) == 1, "role text belongs in prompts/"
    for role, name in native.SUBAGENTS.items():
        writing = ", Write, Edit, Bash" if role in ("coder", "bug_fixer", "round") else ""
        assert files[name]["tools"] == f"Read, Grep, Glob{writing}"


def test_the_commands_and_the_version_match_the_engine():
    files = {file.stem: frontmatter.load(file) for file in PLUGIN.glob("commands/*.md")}
    assert {file["name"] for file in files.values()} == set(files) == set(SLASH_COMMANDS)
    (text,) = {file.content for file in files.values()}
    assert f"`{NEXT_COMMAND}`" in text and f"`{STOP_COMMAND}`" in text
    assert json.loads((PLUGIN / ".claude-plugin/plugin.json").read_text())["version"] == __version__


@pytest.mark.parametrize(
    ("command", "typed", "words"),
    [
        ("pipeline", "", ["build"]),
        ("pipeline", "- it's a list\n- with --push", ["build", "--", "- it's a list\n- with --push"]),
        ("pipeline", '--name "my app" --push  Say "hi"', ["build", "--name", "my app", "--push", "--", 'Say "hi"']),
        ("pipeline", "--jobs=2 #1 app", ["build", "--jobs=2", "--", "#1 app"]),
        ("pipeline", r"--resume workspace\todo", ["build", "--resume", r"workspace\todo"]),
        ("refactor", "'a b' --allow-red Don't crash", ["refactor", "a b", "--allow-red", "--", "Don't crash"]),
        ("audit", ". --base main", ["audit", ".", "--base", "main"]),
        ("quality", '--rounds "a b" --dry-run', ["quality", "--rounds", "a b", "--dry-run"]),
    ],
)
def test_options_are_split_off_and_the_request_stays_as_typed(command, typed, words):
    assert arguments_of(command, typed) == words


@pytest.mark.parametrize(
    ("command", "typed", "said"),
    [("audit", '"my shop', "A quote is not closed")]
    + [("pipeline", typed, "is not a request") for typed in ("-h", "status", "--name it @spec.md")],
)
def test_a_slip_begins_no_run(command, typed, said):
    with pytest.raises(GauntletError, match=said):
        arguments_of(command, typed)


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"kept.py": "new"}, ["kept.py"]),
        ({"kept.py": None}, ["kept.py"]),
        ({"dirty.py": "edited again"}, ["dirty.py"]),
        ({"new/deep/café.py": ""}, ["new/deep/café.py"]),
        ({"out.log": "", "workspace/it/a.py": "", ".claude/settings.local.json": "{}", "a/.claude/b": ""}, []),
    ],
)
def test_the_guard_sees_what_git_would_but_not_the_runs_own_folders(tmp_path, files, changed):
    checkout = support.repository(tmp_path, {"kept.py": "", "dirty.py": "", ".gitignore": "*.log\n"})
    support.write(checkout, {"dirty.py": "edited"})
    guard = Guard([checkout], [checkout / "workspace"])
    support.write(checkout, files)
    assert guard.changed() == [checkout / name for name in changed]


def test_the_guard_sees_a_commit_and_a_file_outside_git(tmp_path):
    checkout = support.repository(tmp_path / "shop", {})
    guard = Guard([tmp_path, checkout])
    support.commit(checkout, {"a.py": ""})
    support.write(tmp_path, {"stray.py": "", ".history": ""})
    assert guard.changed() == [checkout / ".git/HEAD", tmp_path / "stray.py"]


class Session:
    """Plays Claude Code's side of the hooks, against a real Host."""

    def __init__(self, folder, monkeypatch):
        monkeypatch.setenv("CLAUDE_PLUGIN_DATA", str(folder))
        monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
        self.mailbox = Mailbox(folder / "session")
        settings = load_settings()
        worktree = support.repository(folder / "worktree", {"a.py": ""})
        sandbox = Sandbox.create(settings.sandbox)
        self.request = Request(
            Step(role="coder"), "Role", "Brief", Work, worktree, "tree", True, sandbox, settings.call
        )

    def call(self, play, **changes):
        async def both():
            host = native.Host(self.mailbox)
            host.begin(Guard([]))
            call = asyncio.create_task(host.run(replace(self.request, **changes), "opus", Meter(1)))
            while not (steps := self.mailbox.open_steps()) and not call.done():
                await asyncio.sleep(0.01)
            if steps:
                play(steps[0])
            return await asyncio.wait_for(call, 10)

        return asyncio.run(both())

    def hook(self, name, **fields):
        return handle_event({"hook_event_name": name, "session_id": "session", **fields})

    def launch(self, step, agent):
        call = {"subagent_type": step.subagent, "prompt": step.prompt}
        self.hook("PostToolUse", tool_input=call, tool_response={"agentId": agent})

    def stop(self, kind, agent, summary):
        said = json.dumps({"summary": summary})
        self.hook("SubagentStop", agent_type=kind, agent_id=agent, last_assistant_message=said, stop_hook_active=False)


@pytest.fixture
def session(tmp_path, monkeypatch):
    session = Session(tmp_path, monkeypatch)
    with subprocess.Popen(["sh", "-c", "read line", session.mailbox.folder], stdin=subprocess.PIPE) as engine:
        session.mailbox.put("engine", engine.pid)
        assert eventually(session.mailbox.is_live)
        yield session


def test_a_step_takes_one_answer_from_the_first_subagent_of_its_type(session):
    def play(step):
        session.launch(step, "first")
        session.launch(step, "second")
        session.stop(step.subagent, "second", "from the second")
        session.stop("gauntlet:tester", "first", "from another type")
        session.stop(step.subagent, "first", "the answer")
        session.stop(step.subagent, "first", "an afterthought")

    assert session.call(play) == {"summary": "the answer"}
    assert session.mailbox.open_steps() == []


def test_a_report_that_is_handed_back_by_tool_is_the_answer(session):
    def play(step):
        session.launch(step, "coder")
        report = {"message": '{"summary": "the report"}'}
        who = {"agent_type": step.subagent, "agent_id": "coder"}
        assert session.hook("PreToolUse", tool_name="SubagentHandback", tool_input=report, **who) is None
        assert not session.hook("SubagentStop", last_assistant_message="Delivered.", stop_hook_active=False, **who)

    assert session.call(play) == {"summary": "the report"}


def test_an_added_reviewer_rides_on_the_qa_subagent(session):
    def play(step):
        session.launch(step, "added")
        session.stop("gauntlet:qa-reviewer", "added", "fine")

    assert session.call(play, step=Step(role="accessibility"), writes=False) == {"summary": "fine"}


def test_a_review_of_files_that_changed_does_not_count(session):
    def play(step):
        session.launch(step, "reviewer")
        support.write(step.worktree, {"a.py": "changed"})
        session.stop(step.subagent, "reviewer", "fine")

    with pytest.raises(Paused, match="changed under it"):
        session.call(play, step=Step(role="qa"), writes=False)


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_step_that_nobody_works_on_pauses_the_run(session, monkeypatch, is_taken):
    monkeypatch.setattr(native, "time", SimpleNamespace(monotonic=itertools.count(step=600).__next__))
    with pytest.raises(Paused, match="No subagent has worked on coder for 30 minutes"):
        session.call(lambda step: is_taken and session.launch(step, "stopped"))


def test_a_subagent_that_keeps_using_tools_is_waited_for(session, monkeypatch):
    hours = []
    monkeypatch.setattr(native, "time", SimpleNamespace(monotonic=lambda: 3600 * len(hours)))

    def work(step):
        session.hook("PreToolUse", tool_name="Read", tool_input={}, agent_type=step.subagent, agent_id="coder")
        hours.append(1)
        if len(hours) < 3:
            asyncio.get_running_loop().call_later(0.1, work, step)
        else:
            session.stop(step.subagent, "coder", "done")

    assert session.call(lambda step: session.launch(step, "coder") or work(step)) == {"summary": "done"}


@pytest.mark.parametrize(("enabled", "decision"), [(True, "allow"), (False, None)])
def test_an_authors_command_is_approved_only_when_it_is_confined(session, enabled, decision):
    def play(step):
        session.launch(step, "coder")
        who = {"agent_type": step.subagent, "agent_id": "coder"}
        ruling = session.hook("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}, **who)
        assert ruling["hookSpecificOutput"].get("permissionDecision") == decision
        session.stop(step.subagent, "coder", "done")

    session.call(play, sandbox=replace(session.request.sandbox, enabled=enabled))


def test_a_reviewer_searches_only_its_worktree(session, tmp_path):
    def play(step):
        session.launch(step, "qa")

        def decision(tool, **asked):
            ruling = session.hook(
                "PreToolUse", tool_name=tool, tool_input=asked, agent_type=step.subagent, agent_id="qa"
            )
            return ruling["hookSpecificOutput"]["permissionDecision"]

        assert decision("Glob", pattern="**/*.py") == decision("Grep", pattern="/x", path=step.worktree) == "allow"
        assert {decision("Glob", pattern=each) for each in (f"{tmp_path}/*", "../*", "~/*")} == {"deny"}
        assert decision("Grep", pattern="x", path=str(tmp_path)) == "deny"
        assert decision("Write", file_path=f"{step.worktree}/a.py") == decision("Bash", command="ls") == "deny"
        session.stop(step.subagent, "qa", "done")

    session.call(play, step=Step(role="qa"), writes=False)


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


@pytest.mark.parametrize(
    ("kind", "event", "has_run", "code"),
    [
        ("tool", {"tool_input": {"content": '{"agent_type":"gauntlet:coder"}'}}, False, 0),
        ("", {"hook_event_name": "Stop"}, False, 0),
        ("", {"hook_event_name": "Stop"}, True, 1),
        ("command", {}, False, 2),
        ("tool", {"agent_type": "gauntlet:coder"}, False, 2),
        ("tool", {"agent_type": "gauntlet:coder"}, True, 2),
    ],
)
@pytest.mark.parametrize("crash", [1, 2])
def test_a_broken_gauntlet_blocks_its_own_commands_and_subagents_and_nothing_else(
    tmp_path, kind, event, has_run, code, crash
):
    support.write(tmp_path, {"python": f"#!/bin/sh\nexit {crash}\n"} | ({"session/log": ""} if has_run else {}))
    (tmp_path / "python").chmod(0o755)
    own = {"PLUGIN_DATA": tmp_path, "CODE_SESSION_ID": "session", "PLUGIN_OPTION_PYTHON": tmp_path / "python"}
    env = os.environ | {f"CLAUDE_{name}": str(value) for name, value in own.items()}
    sent = json.dumps(event, separators=(",", ":")).encode()
    assert subprocess.run(["sh", PLUGIN / "hooks/run.sh", kind], input=sent, env=env).returncode == code
