"""Keeping a run's artifacts current while it works, and writing its receipt when a session ends."""

import asyncio
import contextlib
from typing import Any

from gauntlet.core.journal import Journal, Kind
from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import GauntletError
from gauntlet.engine.notices import notify
from gauntlet.engine.state.entries import CHANGE, ITERATION, PLAN, REVIEW_PASS, ROUND, Start
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.to_receipt import receipt_of, save_receipt
from gauntlet.engine.user_repo.artifact_files import PLAN_FILE, ArtifactFiles

REFRESH_SECONDS = 2
"""Entries that come within this time share one rewrite, which a large run cannot afford for every step."""
_SHOWN_IN_ARTIFACTS = (PLAN, CHANGE, REVIEW_PASS, ITERATION, ROUND)


class Outputs:
    def __init__(self, folder: RunFolder, journal: Journal, start: Start) -> None:
        self._folder = folder
        self._journal = journal
        self._start = start
        self._event_loop = asyncio.get_running_loop()
        self._next_refresh: asyncio.TimerHandle | None = None
        journal.listeners.append(self._on_entry)

    def finish(self) -> Receipt:
        """Write the artifacts a last time, and then the receipt, which has any notice about them."""
        if self._next_refresh:
            self._next_refresh.cancel()
        self._write_artifacts()
        return save_receipt(receipt_of(self._folder, self._journal))

    def _on_entry(self, kind: Kind[Any], value: Any) -> None:
        if kind in _SHOWN_IN_ARTIFACTS and not self._next_refresh:
            self._next_refresh = self._event_loop.call_later(REFRESH_SECONDS, self._refresh)

    def _refresh(self) -> None:
        self._next_refresh = None
        with contextlib.suppress(OSError, GauntletError):  # A full disk will stop the run at its next journal entry.
            self._write_artifacts()

    def _write_artifacts(self) -> None:
        receipt = receipt_of(self._folder, self._journal)
        for edited in ArtifactFiles(self._folder, self._start).write(receipt):
            if edited == PLAN_FILE:
                text = f"Your edit of tasks/{edited} was kept. Resume, and it is passed on as a note."
            else:
                text = f"You edited tasks/{edited}, so it is no longer rewritten. Delete it to have it back."
            notify(self._journal, text)
