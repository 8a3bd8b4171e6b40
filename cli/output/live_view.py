"""The live view: a line for each thing that is settled, and below them, in a terminal, what is running now."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import click
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from gauntlet.cli.output.entry_lines import Line, line_for
from gauntlet.cli.output.printing import console, duration
from gauntlet.core.journal import Journal, Kind
from gauntlet.core.records.calls import Call
from gauntlet.core.records.receipt import total_cost
from gauntlet.core.text import counted, dollars, one_line, with_margin
from gauntlet.engine.progress import Progress
from gauntlet.engine.state import entries

QUIET_SECONDS = 30
"""The least time between a log's lines about one activity."""
_NAME_WIDTH = 18
_NARROW_TERMINAL = 80
"""Below this width, names are not padded into a column."""


@dataclass(eq=False)
class Activity:
    """Work in progress, such as a model call or a test run."""

    name: str
    cost: Callable[[], float | None]
    action: str = ""
    """The latest thing that it did."""
    started: float = field(default_factory=time.monotonic)
    last_logged: float = field(default_factory=time.monotonic)


class LiveView(Progress):
    """Shows a run's progress on stderr."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._started = time.monotonic()
        self._activities: list[Activity] = []
        self._calls: list[Call] = []
        self._spinner = Spinner("dots", style="cyan")
        self.live = Live(
            console=self._console, get_renderable=self._running_table, transient=True, refresh_per_second=8
        )

    def say(self, text: str) -> None:
        self._print(Line("", text))

    def follow(self, journal: Journal) -> None:
        super().follow(journal)
        self._calls = journal.all(entries.CALL) + journal.all(entries.LOST_CALL)

    def on_entry(self, kind: Kind[Any], value: Any) -> None:
        if isinstance(value, Call):
            self._calls.append(value)
        if line := line_for(kind, value):
            self._print(line)

    @contextlib.contextmanager
    def activity(self, name: str, cost: Callable[[], float | None] = lambda: None) -> Iterator[Callable[[str], None]]:
        activity = Activity(name, cost)
        self._activities.append(activity)
        try:
            yield partial(self._show_action, activity)
        finally:
            self._activities.remove(activity)

    def confirm(self, question: str) -> bool:
        """Ask the user for a yes or no. The view is hidden meanwhile, or it would draw over the question."""
        self.live.stop()
        try:
            return click.confirm(with_margin(question), err=True)
        finally:
            self.live.start()

    def _show_action(self, activity: Activity, action: str) -> None:
        # A log gets the first action, and then only enough to show that the work is alive.
        is_due = not activity.action or time.monotonic() - activity.last_logged > QUIET_SECONDS
        activity.action = action
        if is_due and not self._console.is_terminal:
            activity.last_logged = time.monotonic()
            self._print(Line(activity.name, action))

    def _print(self, line: Line) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        who = one_line(line.who, 60) or "gauntlet"
        if self._console.width >= _NARROW_TERMINAL:
            who = who.ljust(_NAME_WIDTH)
        cells = (
            Text(f"{minutes:02}:{seconds:02}", "dim"),
            Text(who, "cyan"),
            Text(one_line(line.what, 600), line.style),
        )
        if not self._console.is_terminal:
            self._console.print(*cells, soft_wrap=True)
            return
        # In a grid, a long text wraps within its own column.
        grid = Table.grid(padding=(0, 1))
        grid.add_column(no_wrap=True, overflow="fold")
        grid.add_column(no_wrap=True, overflow="fold")
        grid.add_column(overflow="fold")
        grid.add_row(*cells)
        self._console.print(grid)

    def _running_table(self) -> Table:
        """Return a row for each activity, and one for the totals so far."""
        table = Table.grid(padding=(0, 1), expand=True)
        table.add_column("spinner", no_wrap=True)
        table.add_column("name", no_wrap=True)
        table.add_column("action", no_wrap=True, ratio=1)
        table.add_column("time and cost", no_wrap=True)
        now = time.monotonic()
        # Rich calls this from a thread of its own, so work on copies of the lists.
        for activity in list(self._activities):
            table.add_row(self._spinner, *_activity_cells(activity, now))
        calls = list(self._calls)
        if calls:
            answered = [call for call in calls if not call.fault]
            total = f"{counted(len(answered), 'call')}, cost {dollars(total_cost(calls))}"
            table.add_row("", Text("so far", "dim"), Text(total, "dim"), Text(duration(now - self._started), "dim"))
        return table


def _activity_cells(activity: Activity, now: float) -> tuple[Text, Text, Text]:
    spent = duration(now - activity.started)
    if cost := activity.cost():
        spent += f"  {dollars(cost)}"
    return Text(one_line(activity.name, 40), "cyan"), Text(one_line(activity.action)), Text(spent, "dim")


@contextlib.contextmanager
def open_view() -> Iterator[LiveView]:
    """Yield a view. In a terminal, it keeps redrawing what is running until the block ends."""
    view = LiveView()
    if view.live.console.is_terminal:
        with view.live:
            yield view
    else:
        yield view
