"""The live view: a line for each thing that is settled, and below them, in a terminal, what is running now."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import click
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from gauntlet.cli.output.printing import console, duration
from gauntlet.core.journal import Journal, Kind
from gauntlet.core.records.calls import Call
from gauntlet.core.records.receipt import total_cost
from gauntlet.core.text import counted, dollars, hanging, one_line
from gauntlet.engine.progress import Progress
from gauntlet.engine.state import entries

QUIET_SECONDS = 30


@dataclass(eq=False)
class Activity:
    name: str
    cost: Callable[[], float | None]
    action: str = ""
    started: float = field(default_factory=time.monotonic)
    logged: float = field(default_factory=time.monotonic)


def describe(kind: Kind[Any], value: Any) -> tuple[str, str, str] | None:
    """Who, what, and in which colour. None for an entry that is only bookkeeping."""
    match kind:
        case entries.NOTICE:
            return "note", value, "yellow"
        case entries.CALL if not value.fault:
            return value.step.name, f"answered in {duration(value.seconds)}{_price(value)}", "dim"
        case entries.LOST_CALL:
            return value.step.name, f"{value.fault}{_price(value)}", "yellow"
        case entries.PLAN:
            sizes = f"{counted(len(value.requirements), 'requirement')}, {counted(len(value.tasks), 'task')}"
            return "plan", f"{sizes}. {value.summary}", ""
        case entries.CHANGE:
            return "commit", f"{value.subject} ({counted(len(value.files), 'file')})", ""
        case entries.ITERATION:
            return "gates", f"iteration {value}", "bold"
        case entries.VERIFICATION if value.blocks:
            return "verifier", value.reason, "red"
        case entries.VERIFICATION if value.probed:
            broken = [probe.noticed for probe in value.probes if probe.rule == "R3"]
            return "verifier", f"{value.reason} Breakages noticed: {sum(broken)} of {len(broken)}.", "green"
        case entries.CASE:
            return value.id, f"{value.fate}: {value.finding.title}", "red" if value.is_open else ""
        case entries.GATE:
            refuted = ", none of which stands" if value.passed and value.verdict == "ISSUES_FOUND" else ""
            return value.role, value.verdict + refuted, "green" if value.passed else "red"
        case entries.DECISION:
            return "router", f"{value.remedy.replace('_', ' ')}: {value.text}", "yellow"
        case entries.ROUND:
            colour = {"committed": "green", "unchanged": ""}.get(value.outcome, "red")
            return value.name, f"{value.outcome}: {value.reason}", colour
    return None


def _price(call: Call) -> str:
    if call.route.account in ("script", "host") and not call.cost_usd:
        return ""
    return f", cost {'about ' if call.route.account == 'subscription' else ''}{dollars(call.cost_usd)}"


class LiveView(Progress):
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._started = time.monotonic()
        self._activities: list[Activity] = []
        self._calls: list[Call] = []
        self._spinner = Spinner("dots", style="cyan")
        self.live = Live(console=self._console, get_renderable=self._running, transient=True, refresh_per_second=8)

    def say(self, text: str) -> None:
        self._line("", text, "")

    def follow(self, journal: Journal) -> None:
        super().follow(journal)
        self._calls = journal.all(entries.CALL) + journal.all(entries.LOST_CALL)

    def on_entry(self, kind: Kind[Any], value: Any) -> None:
        if isinstance(value, Call):
            self._calls.append(value)
        if described := describe(kind, value):
            self._line(*described)

    @contextlib.contextmanager
    def activity(self, name: str, cost: Callable[[], float | None] = lambda: None) -> Iterator[Callable[[str], None]]:
        activity = Activity(name, cost)

        def show(action: str) -> None:
            # A log gets the first action, and then only enough to show that the work is alive.
            is_due = not activity.action or time.monotonic() - activity.logged > QUIET_SECONDS
            activity.action = action
            if is_due and not self._console.is_terminal:
                activity.logged = time.monotonic()
                self._line(name, action, "")

        self._activities.append(activity)
        try:
            yield show
        finally:
            self._activities.remove(activity)

    def confirm(self, question: str) -> bool:
        self.live.stop()
        try:
            return click.confirm(hanging(question), err=True)
        finally:
            self.live.start()

    def _line(self, who: str, what: str, style: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        clock, text = Text(f"{minutes:02}:{seconds:02}", "dim"), Text(one_line(what, 600), style)
        name = Text((one_line(who, 60) or "gauntlet").ljust(18 if self._console.width >= 80 else 0), "cyan")
        if not self._console.is_terminal:
            self._console.print(clock, name, text, soft_wrap=True)
            return
        row = Table.grid(padding=(0, 1))
        for wraps in (False, False, True):
            row.add_column(no_wrap=not wraps, overflow="fold")
        row.add_row(clock, name, text)
        self._console.print(row)

    def _running(self) -> Table:
        table = Table.grid(padding=(0, 1), expand=True)
        for ratio in (None, None, 1, None):
            table.add_column(no_wrap=True, ratio=ratio)
        now = time.monotonic()
        for each in list(self._activities):
            cost = f"  {dollars(spent)}" if (spent := each.cost()) else ""
            cells = (Text(one_line(each.name, 40), "cyan"), Text(one_line(each.action)))
            table.add_row(self._spinner, *cells, Text(duration(now - each.started) + cost, "dim"))
        if calls := list(self._calls):
            total = f"{counted(sum(not call.fault for call in calls), 'call')}, cost {dollars(total_cost(calls))}"
            table.add_row("", Text("so far", "dim"), Text(total, "dim"), Text(duration(now - self._started), "dim"))
        return table


@contextlib.contextmanager
def open_view() -> Iterator[LiveView]:
    view = LiveView()
    with view.live if view.live.console.is_terminal else contextlib.nullcontext():
        yield view
