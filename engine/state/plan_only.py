"""Remembers --plan-only, so that the command that resumes a run cut short before its plan still stops there."""

from typing import TYPE_CHECKING

from gauntlet.core.journal import Journal, Kind
from gauntlet.engine.state.entries import PLAN, SESSION

if TYPE_CHECKING:
    from gauntlet.engine.run import Run

PLANS_AWAITED = Kind("plans_awaited", int)
"""For each sitting with --plan-only: how many plans the journal will hold when the user has theirs to read."""


def await_plan(run: "Run", is_revised: bool) -> None:
    if not (run.plan_only and run.start.mode in ("build", "refactor")):
        return
    journal = run.journal
    awaited = max(1, journal.last(PLANS_AWAITED) or 0)
    if is_revised:
        awaited = journal.count(PLAN) + 1
    journal.put(PLANS_AWAITED, str(journal.count(SESSION)), awaited)


def is_plan_awaited(journal: Journal) -> bool:
    awaited = journal.get(PLANS_AWAITED, str(journal.count(SESSION))) or 0
    return journal.count(PLAN) < awaited
