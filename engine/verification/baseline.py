"""Looking at an existing repository before anything is spent on it."""

import asyncio

from gauntlet.core.records.evidence import Verification, Waiver
from gauntlet.core.text import counted
from gauntlet.engine.calls.excerpts import located
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import WAIVER

SHOWN = 5


async def check_baseline(run: Run, *, probe: bool) -> tuple[Verification, list[Waiver]]:
    """The verdict on the starting commit, and with --allow-red a waiver for each test that fails there."""
    commit, base = run.start.commit, run.start.base or run.start.commit
    scanning = asyncio.create_task(asyncio.to_thread(run.scanner.scan_tree, run.store, commit))
    verification = await run.verify(commit, commit, probe=False)
    excused = []
    # On a branch that is being continued, a test that an earlier round broke has no such excuse.
    for name in failing(await run.verify(base, base, probe=False)) if run.start.allow_red else ():
        waiver = Waiver(
            subject=name, reason="It failed before the run.", granted_by="--allow-red", excuses_failure=True
        )
        excused.append(run.journal.put(WAIVER, name, waiver))
    if excused or probe:
        verification = await run.verify(commit, commit, excused, probe=probe)
    if run.start.mode == "refactor" and not excused and (red := failing(verification)):
        run.notice(
            f"{counted(len(red), 'test')} failed before any change, and will have to pass. "
            "If that is not part of the goal, stop and begin again with --allow-red."
        )
    for note in verification.notes:
        run.notice(note)
    if secrets := await scanning:
        places = "; ".join(map(located, secrets[:SHOWN]))
        run.notice(f"The starting commit has {counted(len(secrets), 'possible secret')}, left alone: {places}.")
    return verification, excused


def failing(verification: Verification) -> list[str]:
    return [test.id for test in verification.tests if test.failing]
