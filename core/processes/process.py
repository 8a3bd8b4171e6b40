"""Runs a command so that its output, time and resources are capped, and nothing that it starts outlives it."""

import contextlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gauntlet.core.processes.caps import Resources
from gauntlet.core.processes.launch import Report, Supervisor
from gauntlet.core.processes.machine_faults import raise_if_shortage
from gauntlet.core.processes.output import OutputCollector

Argv = Sequence[str] | str
"""A program and its arguments, or one line for the platform's shell."""

# Exit codes, as a shell gives them.
_CANNOT_RUN = 126
_NOT_FOUND = 127
_KILLED = 128 + 9


@dataclass(frozen=True)
class Completed:
    """How a command ended, and what it printed and used."""

    exit_code: int | None
    """None if it timed out, 127 if the program is missing, 128 + N if signal N ended it."""
    output: str
    seconds: float
    over_cap: str = ""
    """The cap that stopped it, such as "more than 500 MB of memory (sandbox.memory_mb)"."""
    usage: Resources = field(default_factory=Resources)
    """The most that it was seen to use. Only a command with caps is measured."""
    least_room: Mapping[str, int] = field(default_factory=dict)
    """The fewest free bytes seen in each folder that it could write. The name "" stands for those in memory."""

    @property
    def summary(self) -> str:
        """How it ended, for a log. With its output, unless it succeeded."""
        ending = "timed out" if self.exit_code is None else f"exit {self.exit_code}"
        output = "" if self.exit_code == 0 else self.output
        return f"{ending} after {self.seconds:.2f} s\n{output}"


async def run(
    command: Argv,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes = b"",
    on_line: Callable[[str], None] | None = None,
    max_output: int = 200_000,
    caps: Resources | None = None,
    writable: Sequence[Path] = (),
    pass_fds: Sequence[int] = (),
) -> Completed:
    """Run `command`, through the platform's shell if it is a string.

    The output is stdout and stderr together. With `on_line`, that gets each line of stdout, and the output is stderr.
    What the command writes under `writable` counts against `caps`, which do not hold on Windows.
    """
    started = time.monotonic()
    collector = OutputCollector(max_output, on_line)
    with contextlib.closing(Supervisor(collector, cwd, env)) as supervisor:
        try:
            if sys.platform == "win32":
                await supervisor.start_on_windows(command)
            else:
                await supervisor.start(as_argv(command), caps, writable, pass_fds)
        except (OSError, ValueError) as error:
            return _not_started(command, cwd, error)
        exit_code = await supervisor.communicate(stdin, timeout)
        report = supervisor.read_report()
    collector.raise_if_on_line_failed()
    if report.errno:
        raise_if_shortage(OSError(report.errno, os.strerror(report.errno)))
    return _completed(exit_code, collector.output(), time.monotonic() - started, report, caps)


def as_line(command: Argv) -> str:
    """Return a command as one line, for people to read."""
    if isinstance(command, str):
        return command
    return shlex.join(map(str, command))


def as_argv(command: Argv) -> list[str]:
    """Return a command as a program and its arguments. A string goes to /bin/sh."""
    if isinstance(command, str):
        return ["/bin/sh", "-c", command]
    return list(map(str, command))


def _not_started(command: Argv, cwd: Path, error: OSError | ValueError) -> Completed:
    """Return the result of a command that could not start. Raises MachineFault if the machine is the cause."""
    if isinstance(error, FileNotFoundError):
        if cwd.is_dir():
            return Completed(_NOT_FOUND, f"{error}: command not found\n", 0)
        return Completed(_NOT_FOUND, f"There is no folder {cwd} to run in\n", 0)
    if isinstance(error, OSError):
        raise_if_shortage(error)
    return Completed(_CANNOT_RUN, f"Cannot run {as_argv(command)[0]}: {error}\n", 0)


def _completed(exit_code: int | None, output: str, seconds: float, report: Report, caps: Resources | None) -> Completed:
    over_cap = ""
    if caps and report.passed_cap:
        over_cap = caps.describe_excess(report.passed_cap)
        output += f"\nGauntlet stopped this command: it used {over_cap}.\n"
        exit_code = _KILLED
    return Completed(exit_code, output, seconds, over_cap=over_cap, usage=report.usage, least_room=report.least_room)
