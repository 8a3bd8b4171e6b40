"""What every command returns: a status and a reason, more fields for --json, and its text for people."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import click

from ..core.status import Status, Stop
from ..core.text import one_line, printable


@dataclass(frozen=True)
class Ending:
    status: Status
    reason: str
    fields: dict[str, Any] = field(default_factory=dict)
    render: Callable[[], object] | None = None
    """Prints the result. Without it, the reason is printed."""
    code: int | None = None
    """In place of the status's own exit code."""

    def show(self, as_json: bool) -> None:
        if self.render and not as_json:
            self.render()
        elif self.status is Status.ERROR:
            click.echo(f"error: {printable(self.reason)}", err=True)
        elif not as_json:
            click.echo(one_line(self.reason, 4000))


INTERRUPTED = Ending(Status.PAUSED, "Interrupted.", code=130)


def fail(stop: Stop) -> Ending:
    return Ending(stop.status, str(stop))
