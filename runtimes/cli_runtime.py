"""What the two CLI runtimes share: finding the program and its account, and watching it work.

A CLI keeps its login and network, so it gets no shell of its own. Its commands come back to Gauntlet over MCP and
run in the same sandbox as everything else.
"""

import asyncio
import os
import re
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core import process
from ..core.calls import Account
from ..core.settings import Settings
from ..core.text import one_line
from .base import Availability, Fault, Meter, Request, Trouble
from .endpoint import Endpoint
from .metering import Metered
from .schemas import Json, parsed
from .tool_server import Address, serve
from .tools import Tool, Toolbox

PROBE_SECONDS = 30
POLL_SECONDS = 0.05
TOKEN_VARIABLE = "GAUNTLET_TOOLS_TOKEN"


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    variables: Mapping[str, str]
    stdin: str


class Session(Metered, ABC):
    """One try. Its methods may raise a Fault, which ends the CLI."""

    def __init__(self, cli: "CliRuntime", request: Request, model: str, meter: Meter) -> None:
        super().__init__(request, model, meter, is_priced=cli.account != "local")
        self.cli = cli
        self.toolbox = Toolbox(self.tools(), request, meter)
        self.retrying: Fault | None = None
        """What the CLI is waiting out, if it said so."""
        self._heard_at = time.monotonic()
        self._stopped: Fault | None = None

    @abstractmethod
    def tools(self) -> list[type[Tool]]: ...

    @abstractmethod
    def launch(self, address: Address, folder: Path) -> Launch:
        """`folder` takes whatever is too long for a Windows command line."""

    @abstractmethod
    def on_event(self, event: Json) -> None: ...

    def on_logs(self, batch: Json) -> None:
        return None

    @abstractmethod
    def outcome(self, done: process.Completed) -> object: ...

    def hear_line(self, line: str) -> None:
        self._heard_at = time.monotonic()
        if isinstance(event := parsed(line), dict):
            self.on_event(event)

    def hear_logs(self, batch: Json) -> None:
        self._heard_at = time.monotonic()
        try:
            self.on_logs(batch)
        except Fault as fault:
            self._stopped = fault

    def check_pulse(self) -> None:
        if self._stopped:
            raise self._stopped
        if self.toolbox.in_use.locked():
            self._heard_at = time.monotonic()
        silence, retry = time.monotonic() - self._heard_at, self.cli.settings.retry
        if self.retrying and silence > retry.longest_wait_seconds:
            raise self.retrying
        if silence > retry.stall_seconds:
            raise Fault(Trouble.OVERLOADED, f"silent for {retry.stall_seconds:g} s")

    def unexplained(self, detail: str) -> Fault:
        """Once the model has replied, the CLI, the account and the model's name are known to be good."""
        return Fault(Trouble.OVERLOADED if self.meter.tokens.input else Trouble.REJECTED, detail)

    def ended_early(self, done: process.Completed) -> Fault:
        said = " ".join(line for line in done.output.splitlines() if not line.startswith("WARNING"))
        detail = f"{self.cli.name} ended with exit code {done.exit_code} and no result. {said}"
        was_killed = done.exit_code is None or done.exit_code > 128
        return Fault(Trouble.OVERLOADED, detail) if was_killed else self.unexplained(detail)


class CliRuntime(ABC):
    package: str
    login_command: str
    plan: str
    key_variables: tuple[str, ...]
    """Those that the CLI would prefer to its login."""
    session: type[Session]

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings, self.own = name, settings, settings.runtimes[name]
        self.program = shutil.which(Path(self.own.command or name).expanduser())
        self.endpoint = self.find_endpoint()
        self.account: Account | None = None
        self.uses_login = False
        self.version = ""
        # A retry inside the CLI keeps its conversation.
        self.own_retries = settings.retry.attempts - 1

    @abstractmethod
    def find_endpoint(self) -> Endpoint: ...

    @abstractmethod
    async def login(self) -> Account | None:
        """What the CLI bills when it is given no key."""

    async def probe(self) -> Availability:
        if not self.program:
            remedy = f"install it with `npm install -g {self.package}`, then run `{self.login_command}`"
            return Availability(runtime=self.name, usable=False, detail=remedy)
        about, login = await asyncio.gather(self.ask("--version"), self.login())
        if about.exit_code != 0:
            problem = f"{self.program} does not work ({one_line(about.output) or 'no output'}); install it again"
            return Availability(runtime=self.name, usable=False, detail=problem)
        version = next(iter(re.findall(r"(?m)^(?:\S+ )?(\d+\.\d+\S*)", about.output)), "")
        found, wanted = self.endpoint.availability(self.name, version), self.own.account
        prefers_key = found.usable if wanted == "api" else wanted == "auto" and self.endpoint.is_gateway
        if login and wanted in ("auto", login) and not prefers_key:
            self.uses_login = True
            bills = f"your {self.plan} subscription" if login == "subscription" else "its own login, which is metered"
            bills += f", not the key in {self.endpoint.variable}" if self.endpoint.key else ""
            found = found.model_copy(update={"usable": True, "account": login, "detail": bills})
        elif wanted == "subscription" or not (self.endpoint.key or self.own.base_url):
            remedies = {"subscription": f"run `{self.login_command}`", "api": f"set {self.endpoint.variable}"}
            remedy = remedies.get(wanted) or ", or ".join(remedies.values())
            found = Availability(runtime=self.name, usable=False, version=version, detail=remedy)
        self.account, self.version = found.account, version
        return found

    async def ask(self, *arguments: str) -> process.Completed:
        """Away from the current folder, whose settings the CLI might act on."""
        with tempfile.TemporaryDirectory(prefix="gauntlet-cli-") as folder:
            return await process.run(self._argv(arguments), cwd=Path(folder), env=self._env(), timeout=PROBE_SECONDS)

    async def run(self, request: Request, model: str, meter: Meter) -> object:
        session = await asyncio.to_thread(self.session, self, request, model, meter)
        with tempfile.TemporaryDirectory(prefix="gauntlet-cli-") as folder:
            async with serve(session.toolbox, session.hear_logs) as address:
                launch = session.launch(address, Path(folder))
                running = asyncio.create_task(
                    process.run(
                        self._argv(launch.arguments),
                        cwd=request.worktree,
                        env={**self._env(), TOKEN_VARIABLE: address.token, **launch.variables},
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
        return session.outcome(running.result())

    def _argv(self, arguments: Sequence[str]) -> list[str]:
        return [str(Path(self.program or self.name).absolute()), *arguments]

    def _env(self) -> dict[str, str]:
        dropped = {"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", *self.key_variables, *self.settings.key_variables()}
        direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
        return {name: value for name, value in os.environ.items() if name not in dropped} | {
            # The CLIs run git outside any sandbox, where it would obey a .git/config that the agent wrote.
            "GIT_DIR": os.devnull,
            "NoDefaultCurrentDirectoryInExePath": "1",
            "NO_PROXY": direct,
            "no_proxy": direct,
        }
