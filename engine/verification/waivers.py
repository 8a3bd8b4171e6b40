"""The run's record of waivers. Every one is written here, and is shown in every report."""

from dataclasses import dataclass

from gauntlet.core.journal import Journal
from gauntlet.core.records.evidence import Waiver
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import WAIVER


@dataclass(frozen=True)
class Waivers:
    journal: Journal

    def all(self) -> list[Waiver]:
        return self.journal.all(WAIVER)

    def grant(self, waiver: Waiver, scope: str = "") -> Waiver:
        """Record a waiver, and return it as it was stored. A subject is waived once in each scope.

        The scope is whoever granted it, unless another is given.
        """
        return self.journal.put(WAIVER, keys.waiver(waiver.subject, scope or waiver.granted_by), waiver)

    def excuse_failure(self, test_id: str) -> Waiver:
        """Record that a test may go on failing, since it failed before the run and the user allowed that."""
        waiver = Waiver(
            subject=test_id,
            reason="It failed before the run.",
            granted_by="--allow-red",
            excuses_failure=True,
        )
        return self.journal.put(WAIVER, test_id, waiver)
