"""What the two CLI runtimes share: finding the program and its account, and watching it work.

A CLI keeps its login and network, so it gets no shell of its own. Its commands come back to Gauntlet over MCP and
run in the same sandbox as everything else.
"""

import asyncio
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from gauntlet.core.debug_log import log
from gauntlet.core.processes import process
from gauntlet.core.records.calls import Account
from gauntlet.core.settings import Settings
from gauntlet.core.text import one_line
from gauntlet.runtimes.base import Availability, Meter, ModelError, Request
from gauntlet.runtimes.clis.call import TOKEN_VARIABLE, CliCall
from gauntlet.runtimes.clis.setup import Setup
from gauntlet.runtimes.clis.tool_server import serve
from gauntlet.runtimes.endpoint import SECRET_NAME, is_private

PROBE_SECONDS = 30
MAX_DETAIL = 600
POLL_SECONDS = 0.05
SHORTEST_SECRET = 8


class CliRuntime(ABC):
    package: str
    login_command: str
    plan: str
    key_variables: tuple[str, ...]
    """Those that the CLI would prefer to its login."""
    session: type[CliCall]
    setup: Setup
    """Known once the CLI has been probed."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings, self.own = name, settings, settings.runtimes[name]
        self.program = shutil.which(Path(self.own.command or name).expanduser())
        self.account: Account | None = None
        self.uses_login = False
        self.uses_key = False
        self.version = ""
        # A retry inside the CLI keeps its conversation.
        self.own_retries = settings.retry.attempts - 1

    @abstractmethod
    async def find_setup(self, project: Path) -> Setup:
        """Find out how the user has set the CLI up. Called even if the CLI is missing or broken."""

    def scratch_variables(self, folder: Path) -> dict[str, str]:
        """Variables for a process of the CLI that has `folder` to itself."""
        return {}

    async def why_unfit(self, about: process.Completed) -> str:
        """Say why the program cannot be used, given its answer to `--version`. Empty if it can."""
        if not self.program:
            return f"install it with `npm install -g {self.package}`, then run `{self.login_command}`"
        if about.exit_code != 0:
            return f"{self.program} does not work ({one_line(about.output) or 'no output'}); install it again"
        return ""

    async def probe(self, project: Path) -> Availability:
        about, self.setup = await asyncio.gather(self.ask("--version"), self.find_setup(project))
        if about.exit_code == 0:
            self.version = next(iter(re.findall(r"(?m)^(?:\S+ )?(\d+\.\d+\S*)", about.output)), "")
        if problem := await self.why_unfit(about) or self.setup.problem:
            return self._unusable(problem)
        found = self._choose_account()
        self.account = found.account
        return found

    def _choose_account(self) -> Availability:
        """Take the provider's own credentials, or else the login or the key."""
        setup = self.setup
        endpoint = setup.endpoint
        wanted = self.own.account
        if setup.account and wanted == "subscription":
            return self._unusable(f"settings that Gauntlet cannot override make it bill {setup.bills}")
        if setup.account:
            return self._usable(setup.account, setup.bills, setup.provider)

        with_key = endpoint.availability(self.name)
        prefers_key = with_key.usable if wanted == "api" else wanted == "auto" and self._has_gateway_key()
        if setup.login and wanted in ("auto", setup.login) and not prefers_key:
            self.uses_login = True
            return self._usable(setup.login, self._login_bills(), setup.login_provider)

        if wanted == "subscription" or not (endpoint.key or self.own.base_url):
            remedies = {"subscription": f"run `{self.login_command}`", "api": f"set {endpoint.variable}"}
            return self._unusable(remedies.get(wanted) or ", or ".join(remedies.values()))
        if not with_key.account:
            return self._unusable(with_key.detail)
        self.uses_key = True
        return self._usable(with_key.account, with_key.detail, endpoint.provider)

    def _has_gateway_key(self) -> bool:
        """Whether requests go to a third party with a key of its own, which must not be sent the login."""
        endpoint = self.setup.endpoint
        is_users_proxy = is_private(self.own.base_url)
        return bool(endpoint.key and endpoint.provider) and not is_users_proxy

    def _login_bills(self) -> str:
        setup = self.setup
        bills = f"your {self.plan} subscription" if setup.login == "subscription" else "its own login, which is metered"
        if setup.endpoint.key:
            bills += f", not the key in {setup.endpoint.variable}"
        if setup.login_provider:
            bills += f", through {setup.login_provider}"
        return bills

    def _usable(self, account: Account, bills: str, provider: str) -> Availability:
        return Availability(
            runtime=self.name,
            usable=True,
            version=self.version,
            account=account,
            detail=one_line(bills, MAX_DETAIL),
            provider=one_line(provider),
            models=dict(self.setup.models),
        )

    def _unusable(self, remedy: str) -> Availability:
        return Availability(
            runtime=self.name,
            usable=False,
            version=self.version,
            detail=one_line(remedy, MAX_DETAIL),
            provider=one_line(self.setup.provider or self.setup.endpoint.provider),
        )

    async def ask(
        self, *arguments: str, variables: Mapping[str, str] | None = None, stdin: str = ""
    ) -> process.Completed:
        """Run the CLI away from the current folder, whose settings it might act on."""
        if not self.program:
            return process.Completed(127, "", 0)
        with tempfile.TemporaryDirectory(prefix="gauntlet-cli-") as folder:
            return await process.run(
                self.command(arguments),
                cwd=Path(folder),
                env=self.environment(Path(folder), variables or {}),
                timeout=PROBE_SECONDS,
                stdin=stdin.encode(),
            )

    async def run(self, request: Request, model: str, meter: Meter) -> object:
        try:
            return await self._run(request, model, meter)
        except ModelError as fault:
            raise ModelError(fault.kind, self._without_secrets(fault.detail), fault.retry_at) from None

    def _without_secrets(self, text: str) -> str:
        """Hide the credentials from the CLI's own settings. Gateways quote the key that they reject."""
        for name, value in self.setup.variables.items():
            secret = value.rpartition(" ")[2]  # A header's value may begin with its scheme.
            if SECRET_NAME.search(name) and len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, f"[{name}]")
        return text

    async def _run(self, request: Request, model: str, meter: Meter) -> object:
        session = await asyncio.to_thread(self.session, self, request, model, meter)
        with tempfile.TemporaryDirectory(prefix="gauntlet-cli-") as folder:
            async with serve(session.toolbox, session.hear_logs) as address:
                launch = session.launch(address, Path(folder))
                variables = {**self.setup.variables, TOKEN_VARIABLE: address.token, **launch.variables}
                running = asyncio.create_task(
                    process.run(
                        self.command(launch.arguments),
                        cwd=launch.cwd,
                        env=self.environment(Path(folder), variables),
                        timeout=request.limits.max_time_minutes * 60 + PROBE_SECONDS,
                        stdin=launch.stdin.encode(),
                        on_line=session.hear_line,
                    )
                )
                try:
                    while not running.done():
                        session.check_pulse()
                        await asyncio.wait([running], timeout=POLL_SECONDS)
                finally:
                    running.cancel()
                    await asyncio.wait([running])
        log(f"{self.name}: {self._without_secrets(running.result().summary)}")
        if session.toolbox.stopped:
            raise session.toolbox.stopped
        return session.outcome(running.result())

    def command(self, arguments: Sequence[str]) -> list[str]:
        return [str(Path(self.program or self.name).absolute()), *arguments]

    def environment(self, folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """The user's environment without its keys, and with `variables`."""
        dropped = {"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", *self.key_variables, *self.settings.key_variables()}
        env = {name: value for name, value in os.environ.items() if name not in dropped}
        env.update(variables)
        env.update(self.scratch_variables(folder))
        bypassed = [source.get(name) for source in (variables, env) for name in ("no_proxy", "NO_PROXY")]
        direct = ",".join(filter(None, [next(filter(None, bypassed), None), "127.0.0.1"]))
        return env | {
            # The CLIs run git outside any sandbox, where it would obey a .git/config that the agent wrote.
            "GIT_DIR": os.devnull,
            "NoDefaultCurrentDirectoryInExePath": "1",
            "NO_PROXY": direct,
            "no_proxy": direct,
        }
