"""How a run shows itself while it works."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from gauntlet.core.journal import Journal, Kind


class Progress:
    """Shows nothing. The command line's live view overrides it."""

    def say(self, text: str) -> None:
        """Show something that the user should know, and that the journal need not keep."""

    def follow(self, journal: Journal) -> None:
        """Have `on_entry` called for each new entry of the journal."""
        journal.listeners.append(self.on_entry)

    def on_entry(self, kind: Kind[Any], value: Any) -> None:
        """Show something that has just been journalled."""

    @contextlib.contextmanager
    def activity(self, name: str, cost: Callable[[], float | None] = lambda: None) -> Iterator[Callable[[str], None]]:
        """Show work for as long as the block lasts. Gives a function through which it reports its latest action."""
        yield lambda action: None
