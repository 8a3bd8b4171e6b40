"""Codex, run as `codex exec`."""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

from gauntlet.core.processes import process
from gauntlet.core.processes.process import Completed
from gauntlet.core.records.calls import Account
from gauntlet.runtimes.clis.codex import setup as codex_setup
from gauntlet.runtimes.clis.codex.call import (
    FEATURES_OFF,
    CodexCall,
)
from gauntlet.runtimes.clis.codex.config import UnreadableConfig, ask_for_config, codex_home, config_from
from gauntlet.runtimes.clis.runtime import PROBE_SECONDS, CliRuntime
from gauntlet.runtimes.clis.setup import UNKNOWN_PROVIDER, Setup, is_overridden
from gauntlet.runtimes.schemas import Json


async def _bubblewrap_needs_helpers() -> bool:
    """Whether the system's bubblewrap lacks --argv0. Codex's sandbox then starts through a helper program."""
    if sys.platform != "linux":
        return False
    done = await process.run(["bwrap", "--help"], cwd=Path("/"), env=os.environ, timeout=PROBE_SECONDS)
    return done.exit_code == 0 and "--argv0" not in done.output


class CodexCli(CliRuntime):
    package = "@openai/codex"
    login_command = "codex login"
    plan = "ChatGPT"
    key_variables = ("OPENAI_API_KEY", "CODEX_API_KEY")
    session = CodexCall

    def scratch_variables(self, folder: Path) -> dict[str, str]:
        # Codex makes no helper programs if its home is under the temporary folder, so it gets another one.
        return {"TMPDIR": str(folder)}

    async def why_unfit(self, about: Completed) -> str:
        if problem := await super().why_unfit(about):
            return problem
        no_helpers = re.search(r"could not create PATH aliases: (.*)", about.output)
        if no_helpers and self.settings.sandbox.enabled and await _bubblewrap_needs_helpers():
            return (
                f"it could not edit files, since it cannot make its helper programs ({no_helpers[1]})."
                f" Make {codex_home() / 'tmp'} a folder that you can write to, or install bubblewrap 0.9 or later"
            )
        return ""

    async def find_setup(self, project: Path) -> Setup:
        try:
            reply, login = await asyncio.gather(self._config(), self._login())
            config = config_from(reply, is_overridden(self.own))
        except UnreadableConfig as error:
            return Setup(endpoint=codex_setup.endpoint_of(self.own), provider=UNKNOWN_PROVIDER, problem=str(error))
        return codex_setup.find_setup(self.own, config, login)

    async def _config(self) -> Json:
        if not self.program:
            return {}
        arguments = ["app-server", "-c", "analytics.enabled=false"]
        for name in FEATURES_OFF:
            arguments += ["-c", f"features.{name}=false"]
        if is_overridden(self.own):
            # A provider that an administrator enforces still wins, as it will in each call.
            arguments += ["-c", f"model_provider={codex_setup.DEFAULT_PROVIDER}"]
        with tempfile.TemporaryDirectory(prefix="gauntlet-cli-") as folder:
            return await ask_for_config(self.command(arguments), self.environment(Path(folder), {}), PROBE_SECONDS)

    async def _login(self) -> Account | None:
        done = await self.ask("login", "status")
        if done.exit_code != 0:
            return None
        return "subscription" if "Logged in using ChatGPT" in done.output else "api"
