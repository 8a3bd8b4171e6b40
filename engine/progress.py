"""How a run shows itself while it works."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from gauntlet.core.journal import Journal, Kind


class Progress:
    """Shows nothing. The command line's views override it."""

    def say(self, text: str) -> None:
        """Something that the user should know, and that the journal need not keep."""

    def follow(self, journal: Journal) -> None:
        journal.listeners.append(self.on_entry)

    def on_entry(self, kind: Kind[Any], value: Any) -> None:
        """Something was settled."""

    @contextlib.contextmanager
    def activity(self, name: str, cost: Callable[[], float | None] = lambda: None) -> Iterator[Callable[[str], None]]:
        """Work in progress. Gives a function that reports its latest action."""
        yield lambda action: None
