"""Claude Code, run as `claude -p`."""

import asyncio
import json
from pathlib import Path

from gauntlet.runtimes.api import anthropic_api
from gauntlet.runtimes.clis.claude import setup as claude_setup
from gauntlet.runtimes.clis.claude.call import ClaudeCall
from gauntlet.runtimes.clis.claude.config import CLOUDS
from gauntlet.runtimes.clis.runtime import CliRuntime
from gauntlet.runtimes.clis.setup import Setup
from gauntlet.runtimes.schemas import Json, parsed


class ClaudeCli(CliRuntime):
    package = "@anthropic-ai/claude-code"
    login_command = "claude auth login"
    plan = "Claude"
    key_variables = ("ANTHROPIC_API_KEY", anthropic_api.TOKEN_VARIABLE)
    session = ClaudeCall

    async def find_setup(self, project: Path) -> Setup:
        variables = claude_setup.user_variables(self.own)
        status, managed = await asyncio.gather(self._auth_status(variables), self._managed_settings())
        return claude_setup.find_setup(self.own, status, managed, project)

    async def _auth_status(self, variables: dict[str, str]) -> Json:
        output = (await self.ask("--setting-sources=", "auth", "status", variables=variables)).output
        status = parsed(output[output.find("{") : output.rfind("}") + 1])
        return status if isinstance(status, dict) else {}

    async def _managed_settings(self) -> Json:
        """Ask Claude Code, since they may come from a file, a device profile, the registry or a server."""
        question = {"type": "control_request", "request_id": "settings", "request": {"subtype": "get_settings"}}
        done = await self.ask(
            *("-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose"),
            *("--setting-sources=", "--strict-mcp-config", "--no-session-persistence"),
            "--bare",  # It then runs no hooks, and leaves the login to `auth status`, which may be renewing it.
            variables=dict.fromkeys(CLOUDS, ""),  # Or it signs in to the cloud, to list its models.
            stdin=f"{json.dumps(question)}\n",
        )
        for line in done.output.splitlines():
            match parsed(line):
                case {"type": "control_response", "response": {"response": {"effective": dict(settings)}}}:
                    return settings
        return {}
