"""The verdict on a whole quality branch, against the commit that it started from."""

from gauntlet.checks.rules.r4_base_tests import is_about_count
from gauntlet.core.records.evidence import Verification, Waiver
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import WAIVER
from gauntlet.engine.verification.earlier_tests import with_blocks
from gauntlet.quality.ledger import Ledger


async def verify_branch(run: Run, ledger: Ledger) -> Verification:
    """Each round was gated against its parent at most, and changes that pass one by one can fail together."""
    verification = await _verify(run, ledger)
    blocks = verification.fixable
    if blocks and all(map(is_about_count, blocks)) and ledger.is_gated_throughout:
        _waive_old_names(run, ledger.baseline, verification)
        verification = await _verify(run, ledger)
    if verification.fixable:
        return verification

    # A round with no gate may have broken a test that another round added.
    waived = {waiver.subject for waiver in run.journal.all(WAIVER)}
    broken = await ledger.earlier_tests.broken_at(ledger.head, verification.tests)
    return with_blocks(verification, [test for test in broken if not test.is_named_by(waived)])


async def _verify(run: Run, ledger: Ledger) -> Verification:
    return await run.verify(ledger.head, run.start.base, run.journal.all(WAIVER), probe=True)


def _waive_old_names(run: Run, baseline: Verification, final: Verification) -> None:
    """No gate let the number of tests fall without a waiver, but a waiver has the name that its test had by then."""
    granted = run.journal.all(WAIVER)
    running = {test.id for test in final.tests if test.outcome != "skipped"}
    reason = "A round renamed or replaced it, and tests were later removed with a waiver. Its first form still passes."
    for test in baseline.tests:
        if test.outcome == "skipped" or test.id in running:
            continue
        if not any(waiver.covers(test) for waiver in granted):
            waiver = Waiver(subject=test.id, reason=reason, granted_by="the rounds' gates")
            run.journal.put(WAIVER, keys.waiver(waiver.subject, waiver.granted_by), waiver)
