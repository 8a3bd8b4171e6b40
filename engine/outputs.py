"""What a run hands over: its artifacts, its receipt, and a push if one was asked for."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any

from ..core.checkout import Checkout
from ..core.journal import Kind
from ..core.receipt import Mode, Receipt
from ..core.settings import Settings
from ..delivery.artifacts import write_artifacts
from . import entries
from .entries import Result
from .folders import RunFolder
from .receipts import receipt_of, save_receipt
from .run import Run

REFRESH_SECONDS = 2


class Outputs:
    """Keeps the artifacts current while the run works, without rewriting them for every step of a large one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._due: asyncio.TimerHandle | None = None
        run.journal.listeners.append(self._on_entry)

    def _on_entry(self, kind: Kind[Any], value: Any) -> None:
        if kind in (entries.PLAN, entries.CHANGE, entries.GATE, entries.ITERATION, entries.ROUND) and not self._due:
            self._due = self._loop.call_later(REFRESH_SECONDS, self._refresh)

    def _refresh(self) -> None:
        self._due = None
        with contextlib.suppress(OSError):  # A full disk will stop the run at its next journal entry.
            self._write(receipt_of(self._run.folder, self._run.journal))

    def finish(self) -> Receipt:
        if self._due:
            self._due.cancel()
        receipt = receipt_of(self._run.folder, self._run.journal)
        save_receipt(receipt)
        self._write(receipt)
        return receipt

    def _write(self, receipt: Receipt) -> None:
        checkout, folder = self._run.store.checkout, artifacts_folder(self._run.folder, receipt.mode)
        tracked = checkout.git.fields("ls-files", "-z", "tasks") if folder.parent == checkout.root else []
        write_artifacts(receipt, folder, keep=[name.removeprefix("tasks/") for name in tracked])


def artifacts_folder(folder: RunFolder, mode: Mode) -> Path:
    """A workspace has them under tasks/. Any other repository is the user's, so they stay with the run."""
    tasks = folder.checkout.root / "tasks"
    return tasks if mode == "build" and not (tasks.is_symlink() or tasks.is_file()) else folder.path / "tasks"


def check_push(settings: Settings, checkout: Checkout, mode: Mode) -> None:
    if settings.delivery.push and mode != "audit":
        from ..delivery.push import check_destination

        check_destination(checkout, checkout.root.name, new=mode == "build")


async def push(run: Run, result: Result, commit: str) -> None:
    if not (run.settings.delivery.push and run.start.branch) or commit == run.start.base:
        return
    from ..delivery.push import deliver

    ending = {"status": result.status, "reason": result.reason, "next_step": "", "commit": commit}
    receipt = receipt_of(run.folder, run.journal).model_copy(update=ending)
    with run.progress.activity("pushing"):
        await run.journal.once(
            entries.DELIVERY,
            commit,
            lambda: asyncio.to_thread(
                deliver,
                run.store.checkout,
                receipt,
                new=run.start.mode == "build",
                public=run.settings.delivery.public,
                scan=lambda remote_has: run.scanner.scan_history(run.store, commit, remote_has),
            ),
        )
