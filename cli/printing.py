"""Printing for people. Text from models and repositories is never read as markup or as terminal codes."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..core.paths import SHIPPED
from ..core.status import Status
from ..core.text import command_line, one_line, printable

COLOURS = {"clean": "green", "failed": "red", "error": "red", "not_reviewed": "yellow", "paused": "yellow"}


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # A log has no right margin to squeeze a table for.
    return made


def as_typed(command: str) -> str:
    """Someone who came in through start.sh or start.bat has no `gauntlet` on PATH."""
    if not (command.startswith("gauntlet ") and Path(sys.prefix).resolve().is_relative_to(SHIPPED / ".tools")):
        return command
    name = "start.bat" if os.name == "nt" else "start.sh"
    script = f".{os.sep}{name}" if Path.cwd() == SHIPPED else command_line(str(SHIPPED / name))
    return script + command.removeprefix("gauntlet")


def print_lines(*lines: str, style: str = "") -> None:
    for line in lines:
        console().print(Text(printable(line), style), soft_wrap=True)


def print_verdict(status: Status, reason: str) -> None:
    word = Text(status.replace("_", " ").upper(), f"bold {COLOURS[status]}")
    console().print(Text.assemble(word, "  ", one_line(reason, 4000)), soft_wrap=not console().is_terminal)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(str(cell), 500), COLOURS.get(str(cell), "")) for cell in row))
    console().print(table)
    console().print()


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{seconds:.1f}s"
