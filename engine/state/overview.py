"""A run at a glance, for `gauntlet status`. It is quick because it reads none of the run's evidence."""

from typing import Any

from gauntlet.core.journal import Journal
from gauntlet.core.records.receipt import total_cost
from gauntlet.engine.state.entries import START
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.to_receipt import calls_of, end_of, iterations_of


def overview(folder: RunFolder, journal: Journal) -> dict[str, Any]:
    start = journal.get(START)
    assert start
    end = end_of(folder, journal)
    calls = calls_of(journal)
    finished = [call for call in calls if not call.fault]
    last = max(finished, key=lambda call: call.started + call.seconds, default=None)
    return {
        "run": folder.id,
        "mode": start.mode,
        "status": end.status,
        "reason": end.reason,
        "live": folder.is_live(),
        "step": last.step.name if last else "none yet",
        "path": str(folder.checkout.root / start.subfolder),
        "branch": start.branch,
        "commit": end.commit,
        "calls": len(finished),
        "iterations": iterations_of(journal),
        "cost_usd": total_cost(calls),
        "receipt": str(folder.receipt_file) if folder.receipt_file.exists() else None,
        "next_step": end.next_step,
    }
