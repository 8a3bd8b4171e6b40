"""Plays Claude Code's side of the plugin's hooks, for tests that need no real one."""

import asyncio
import json
import os
from dataclasses import replace

from gauntlet.cli.plugin.guard import Guard
from gauntlet.cli.plugin.hooks import handle_event
from gauntlet.cli.plugin.host import Host
from gauntlet.cli.plugin.mailbox import Mailbox
from gauntlet.core.config import load_settings
from gauntlet.core.records.answers import Work
from gauntlet.core.records.calls import Step
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.runtimes.base import Meter, Request

import support


class Session:
    """A Claude Code session, which sends hook events to the real hooks and a real Host."""

    def __init__(self, folder, monkeypatch):
        monkeypatch.setenv("CLAUDE_PLUGIN_DATA", str(folder))
        monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
        self.mailbox = Mailbox(folder / "session")
        settings = load_settings()
        self.request = Request(
            step=Step(role="coder"),
            system="Role",
            prompt="Brief",
            answer_type=Work,
            worktree=support.repository(folder / "worktree", {"a.py": ""}),
            tree="tree",
            writes=True,
            sandbox=Sandbox.create(settings.sandbox),
            limits=settings.call,
        )

    def call(self, play, **changes):
        """Make one call through a Host, and return its answer. `play` is given the step once it is posted."""
        return asyncio.run(self._call(play, replace(self.request, **changes)))

    async def _call(self, play, request):
        host = Host(self.mailbox)
        host.begin(Guard([]))
        call = asyncio.create_task(host.run(request, "opus", Meter(1)))
        while not (steps := self.mailbox.open_steps()) and not call.done():
            await asyncio.sleep(0.01)
        if steps:
            play(steps[0])
        return await asyncio.wait_for(call, 10)

    def hook(self, name, **fields):
        return handle_event({"hook_event_name": name, "session_id": "session", **fields})

    def launch(self, step, agent_id):
        arguments = {"subagent_type": step.subagent, "prompt": step.prompt}
        self.hook("PostToolUse", tool_input=arguments, tool_response={"agentId": agent_id})

    def use_tool(self, step, agent_id, tool, **arguments):
        """Return the hook's ruling on a subagent's tool call."""
        agent = {"agent_type": step.subagent, "agent_id": agent_id}
        return self.hook("PreToolUse", tool_name=tool, tool_input=arguments, **agent)

    def stop(self, subagent, agent_id, summary):
        """End a subagent, with an answer that holds this summary."""
        agent = {"agent_type": subagent, "agent_id": agent_id}
        message = json.dumps({"summary": summary})
        self.hook("SubagentStop", last_assistant_message=message, stop_hook_active=False, **agent)
