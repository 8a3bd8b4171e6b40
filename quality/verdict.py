"""The verdict on a whole quality branch, against the commit that it started from."""

from gauntlet.checks.rules.r4_base_tests import is_about_count
from gauntlet.core.records.evidence import Verification, Waiver
from gauntlet.engine.verification.earlier_tests import with_blocks
from gauntlet.engine.verification.journalled import JournalledVerifier
from gauntlet.engine.verification.waivers import Waivers
from gauntlet.quality.ledger import Ledger

_RENAMED = "A round renamed or replaced it, and tests were later removed with a waiver. Its first form still passes."


async def verify_branch(verifier: JournalledVerifier, ledger: Ledger) -> Verification:
    """Verify the head against the base, since changes that pass their gates one by one can fail together."""
    verification = await _verify_head(verifier, ledger)
    blocks = verification.fixable
    if blocks and all(map(is_about_count, blocks)) and ledger.is_gated_throughout:
        _waive_old_names(ledger.waivers, ledger.baseline, verification)
        verification = await _verify_head(verifier, ledger)
    if verification.fixable:
        return verification
    # A round with no gate may have broken a test that another round added.
    waived = {waiver.subject for waiver in ledger.waivers.all()}
    broken = await ledger.earlier_tests.broken_at(ledger.head, verification.tests)
    return with_blocks(verification, [test for test in broken if not test.is_named_by(waived)])


async def _verify_head(verifier: JournalledVerifier, ledger: Ledger) -> Verification:
    return await verifier.verify(ledger.head, ledger.start.base, ledger.waivers.all())


def _waive_old_names(waivers: Waivers, baseline: Verification, final: Verification) -> None:
    """Waive the base's tests that no longer run under their old names.

    No gate let the number of tests fall without a waiver, but each waiver has the name that its test had by then.
    """
    granted = waivers.all()
    running = {test.id for test in final.tests if test.outcome != "skipped"}
    for test in baseline.tests:
        if test.outcome == "skipped" or test.id in running:
            continue
        if not any(waiver.covers(test) for waiver in granted):
            waivers.grant(Waiver(subject=test.id, reason=_RENAMED, granted_by="the rounds' gates"))
