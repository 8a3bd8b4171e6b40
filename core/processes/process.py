"""Running a command: its output, time and resources are capped, and nothing that it starts outlives it."""

import asyncio
import contextlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gauntlet.core.processes import launch
from gauntlet.core.processes.caps import Resources
from gauntlet.core.processes.machine_faults import raise_if_shortage
from gauntlet.core.processes.output import Watcher

Argv = Sequence[str] | str
_DRAIN_SECONDS = 5
_KILLED = 128 + 9


@dataclass(frozen=True)
class Completed:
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
    What it writes under `writable` counts against `caps`, which do not hold on Windows.
    """
    started = time.monotonic()
    watcher = Watcher(max_output, on_line)
    terms = [caps.memory_mb, caps.processes, caps.disk_mb, *(path.absolute() for path in writable)] if caps else []
    with contextlib.closing(launch.Report()) as report, contextlib.ExitStack() as lifeline:
        try:
            if sys.platform == "win32":
                transport = await launch.start_on_windows(command, cwd, env, watcher, lifeline)
            else:
                transport = await launch.start(as_argv(command), cwd, env, watcher, lifeline, report, terms, pass_fds)
        except FileNotFoundError as error:
            problem = f"{error}: command not found" if cwd.is_dir() else f"There is no folder {cwd} to run in"
            return Completed(127, f"{problem}\n", 0)
        except (OSError, ValueError) as error:
            if isinstance(error, OSError):
                raise_if_shortage(error)
            return Completed(126, f"Cannot run {as_argv(command)[0]}: {error}\n", 0)
        try:
            pipe = transport.get_pipe_transport(0)
            assert isinstance(pipe, asyncio.WriteTransport)
            pipe.write(stdin)
            pipe.write_eof()
            in_time = await watcher.wait(timeout)
        finally:
            lifeline.close()
            try:
                await asyncio.wait([watcher.drained], timeout=_DRAIN_SECONDS)
            finally:
                # Closing would kill a supervisor that is still at work, as it is after a second cancellation.
                watcher.exited.add_done_callback(lambda _: transport.close())
                if watcher.exited.done():
                    transport.close()
        found = report.read()
    if watcher.failure.done():
        raise watcher.failure.result()
    if number := found.get("errno"):
        raise_if_shortage(OSError(number, os.strerror(number)))
    output = watcher.output()
    exit_code = transport.get_returncode() if in_time else None
    over_cap = ""
    if caps and found.get("over"):
        over_cap = caps.describe_excess(found["over"])
        output += f"\nGauntlet stopped this command: it used {over_cap}.\n"
        exit_code = _KILLED
    return Completed(
        exit_code,
        output,
        time.monotonic() - started,
        over_cap=over_cap,
        usage=Resources(**found.get("usage", {})),
        least_room=found.get("least_room", {}),
    )


def as_line(command: Argv) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))


def as_argv(command: Argv) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(map(str, command))
