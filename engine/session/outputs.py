"""What a run hands over: its artifacts, its receipt, and a push if one was asked for."""

import asyncio
import contextlib
import itertools
from typing import Any

from gauntlet.core.journal import Kind
from gauntlet.core.records.receipt import Delivery, Mode, Receipt
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.settings import Settings
from gauntlet.core.status import GauntletError
from gauntlet.engine.run import Run
from gauntlet.engine.state import entries
from gauntlet.engine.state.entries import Result
from gauntlet.engine.state.to_receipt import receipt_of, save_receipt
from gauntlet.engine.user_repo.artifact_files import PLAN, ArtifactFiles

REFRESH_SECONDS = 2
BEGAN_ON = Kind("began_on", str)
"""The user's branch, which a pull request targets. They may well switch while the run works."""


class Outputs:
    """Keeps the artifacts current while the run works, without rewriting them for every step of a large one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._due: asyncio.TimerHandle | None = None
        run.journal.listeners.append(self._on_entry)
        if run.start.base and run.start.branch:
            run.journal.put(BEGAN_ON, "", run.store.checkout.branch() or "")

    def _on_entry(self, kind: Kind[Any], value: Any) -> None:
        if kind in (entries.PLAN, entries.CHANGE, entries.GATE, entries.ITERATION, entries.ROUND) and not self._due:
            self._due = self._loop.call_later(REFRESH_SECONDS, self._refresh)

    def _refresh(self) -> None:
        self._due = None
        with contextlib.suppress(OSError, GauntletError):  # A full disk will stop the run at its next journal entry.
            self._write(receipt_of(self._run.folder, self._run.journal))

    def finish(self) -> Receipt:
        if self._due:
            self._due.cancel()
        self._write(receipt_of(self._run.folder, self._run.journal))
        return save_receipt(receipt_of(self._run.folder, self._run.journal))

    def _write(self, receipt: Receipt) -> None:
        for name in ArtifactFiles(self._run.folder, self._run.start).write(receipt):
            if name == PLAN:
                self._run.notice(f"Your edit of tasks/{name} was kept. Resume, and it is passed on as a note.")
            else:
                self._run.notice(f"You edited tasks/{name}, so it is no longer rewritten. Delete it to have it back.")


def check_push(settings: Settings, checkout: Checkout, mode: Mode, branch: str | None = None) -> str | None:
    """Gives the name for the run's `branch`: another, if it is new here and taken on origin."""
    if not settings.delivery.push or mode == "audit":
        return branch
    from gauntlet.delivery.push import check_destination

    taken = check_destination(checkout, checkout.root.name, new=mode == "build")
    if branch not in taken or checkout.commit_of(f"refs/heads/{branch}"):
        return branch
    names = (f"{branch}-{number}" for number in itertools.count(2))
    return next(name for name in names if name not in taken and not checkout.commit_of(f"refs/heads/{name}"))


async def push(run: Run, result: Result, commit: str) -> None:
    if not (run.settings.delivery.push and run.start.branch) or commit == run.start.base:
        return
    from gauntlet.delivery.push import deliver

    ending = {"status": result.status, "reason": result.reason, "next_step": "", "commit": commit}
    receipt = receipt_of(run.folder, run.journal).model_copy(update=ending)

    def send() -> Delivery:
        return deliver(
            run.store.checkout,
            receipt,
            run.journal.get(BEGAN_ON),
            new=run.start.mode == "build",
            public=run.settings.delivery.public,
            scan=lambda remote_has: run.scanner.scan_history(run.store, commit, remote_has),
        )

    with run.progress.activity("pushing"):
        await run.journal.once(entries.DELIVERY, commit, lambda: asyncio.to_thread(send))
