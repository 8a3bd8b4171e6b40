"""Which of a subagent's tool calls go ahead. The test plays Claude Code."""

from dataclasses import replace

import pytest

from gauntlet.core.records.calls import Step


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
