"""One try through a CLI."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gauntlet.core.processes import process
from gauntlet.runtimes.base import ErrorKind, Meter, ModelError, Request
from gauntlet.runtimes.clis.tool_server import Address
from gauntlet.runtimes.metering import Metered
from gauntlet.runtimes.schemas import Json, parsed
from gauntlet.runtimes.toolbox import Toolbox
from gauntlet.runtimes.tools import Tool

if TYPE_CHECKING:
    from gauntlet.runtimes.clis.runtime import CliRuntime

TOKEN_VARIABLE = "GAUNTLET_TOOLS_TOKEN"


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    variables: Mapping[str, str]
    stdin: str
    cwd: Path


class CliCall(Metered, ABC):
    """One try. Its methods may raise a ModelError, which ends the CLI."""

    def __init__(self, cli: "CliRuntime", request: Request, model: str, meter: Meter) -> None:
        super().__init__(request, model, meter, is_priced=cli.account != "local")
        self.cli = cli
        self.toolbox = Toolbox(self.tools(), request, meter)
        self.retrying: ModelError | None = None
        """What the CLI is waiting out, if it said so."""
        self._heard_at = time.monotonic()
        self._stopped: ModelError | None = None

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
        except ModelError as fault:
            self._stopped = fault

    def check_pulse(self) -> None:
        if stop := self.toolbox.stopped or self._stopped:
            raise stop
        if self.toolbox.in_use.locked():
            self._heard_at = time.monotonic()
        silence, retry = time.monotonic() - self._heard_at, self.cli.settings.retry
        if self.retrying and silence > retry.longest_wait_seconds:
            raise self.retrying
        if silence > retry.stall_seconds:
            raise ModelError(ErrorKind.OVERLOADED, f"silent for {retry.stall_seconds:g} s")

    def unexplained(self, detail: str) -> ModelError:
        """Once the model has replied, the CLI, the account and the model's name are known to be good."""
        return ModelError(ErrorKind.OVERLOADED if self.meter.tokens.input else ErrorKind.REJECTED, detail)

    def ended_early(self, done: process.Completed) -> ModelError:
        said = " ".join(line for line in done.output.splitlines() if not line.startswith("WARNING"))
        detail = f"{self.cli.name} ended with exit code {done.exit_code} and no result. {said}"
        was_killed = done.exit_code is None or done.exit_code > 128
        return ModelError(ErrorKind.OVERLOADED, detail) if was_killed else self.unexplained(detail)
