"""Remembers --plan-only, so that the command that resumes a run cut short before its plan still stops there."""

from gauntlet.core.journal import Journal
from gauntlet.engine.state.entries import PLAN, PLANS_AWAITED, SESSION


def await_plan(journal: Journal, *, is_revised: bool) -> None:
    """Record that the user wants to read a plan: the first, or with `is_revised` the next."""
    if is_revised:
        awaited = journal.count(PLAN) + 1
    else:
        awaited = max(1, journal.last(PLANS_AWAITED) or 0)
    journal.put(PLANS_AWAITED, str(journal.count(SESSION)), awaited)


def is_plan_awaited(journal: Journal) -> bool:
    awaited = journal.get(PLANS_AWAITED, str(journal.count(SESSION))) or 0
    return journal.count(PLAN) < awaited
