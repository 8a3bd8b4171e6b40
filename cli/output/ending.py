"""What every command returns: a status and a reason, more fields for --json, and its text for people."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import click

from gauntlet.core.status import Status, Stop
from gauntlet.core.text import one_line

INTERRUPTED_EXIT_CODE = 130
"""What shells report for a program that Ctrl-C ended."""


@dataclass(frozen=True)
class Ending:
    """How a command ended. Commands return one, and `main` shows it."""

    status: Status
    reason: str
    fields: dict[str, Any] = field(default_factory=dict)
    """What --json prints beside the status and the reason."""
    render: Callable[[], object] | None = None
    """Prints the result. Without it, the reason is printed."""
    code: int | None = None
    """In place of the status's own exit code."""

    def show(self, as_json: bool) -> None:
        """Print the ending, as JSON or for people. With JSON, an error's reason goes to stderr too."""
        from gauntlet.cli.output.printing import print_lines

        if as_json:
            click.echo(self._to_json())
        if self.render and not as_json:
            self.render()
        elif self.status is Status.ERROR:
            print_lines(f"error: {self.reason}", stderr=True)
        elif not as_json:
            print_lines(one_line(self.reason, 4000))

    def _to_json(self) -> str:
        text = json.dumps({"status": self.status, "reason": self.reason, **self.fields})
        # CI systems obey `##[` anywhere in a line. To a JSON reader, the escape is the same character.
        return text.replace("##", r"#\u0023")


INTERRUPTED = Ending(Status.PAUSED, "Interrupted.", code=INTERRUPTED_EXIT_CODE)


def fail(stop: Stop) -> Ending:
    """Return the ending for a mistake or a pause that was foreseen."""
    return Ending(stop.status, str(stop))


def crash(error: Exception) -> Ending:
    """Print the redacted traceback of a bug, and return an ending that says where the log is.

    Python would print the exception's message raw, and exit with the code for `failed`.
    """
    from gauntlet.cli.output.crash_report import describe_crash, log_crash
    from gauntlet.cli.output.printing import print_lines
    from gauntlet.core.debug_log import LOG_NOTE

    trace, notes = describe_crash(error)
    print_lines(trace, stderr=True)
    if not any(note.startswith(LOG_NOTE) for note in notes):
        notes.append(log_crash(trace))
    reason = f"Gauntlet crashed with {type(error).__name__}. Please report it, with the traceback."
    for note in notes:
        reason += " " + " ".join(note.splitlines())
    return Ending(Status.ERROR, reason)
