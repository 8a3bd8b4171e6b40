"""Plays Claude Code's side of the plugin's hooks, for tests that need no real one."""

import asyncio
import json
import os
from dataclasses import replace

from gauntlet.cli.plugin import host as native
from gauntlet.cli.plugin.guard import Guard
from gauntlet.cli.plugin.hooks import handle_event
from gauntlet.cli.plugin.mailbox import Mailbox
from gauntlet.core.config import load_settings
from gauntlet.core.records.answers import Work
from gauntlet.core.records.calls import Step
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.runtimes.base import Meter, Request

import support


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
