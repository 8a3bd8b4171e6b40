"""Quality rounds: check the starting point, run the rounds, and say what the branch is worth."""

from gauntlet.core.records.evidence import Verification
from gauntlet.core.status import Status
from gauntlet.core.text import counted, one_line
from gauntlet.engine.review.hints import bind_trading_rules
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import WAIVER, Result
from gauntlet.engine.verification.baseline import SHOWN, check_baseline, failing
from gauntlet.quality.ledger import Ledger, QualityJob
from gauntlet.quality.restart import start_from_command
from gauntlet.quality.schedule import GUARD, Schedule
from gauntlet.quality.verdict import verify_branch


async def quality(run: Run) -> Result:
    job = QualityJob.model_validate(run.start.job)
    run.inbox.take_all()
    baseline, excused = await check_baseline(run, probe=True)
    lacks_only_tests = all(block.unchecked or block.rule == "R3" for block in baseline.blocks)
    if baseline.fixable and not (lacks_only_tests and job.rounds[0].name == GUARD):
        return _unfit(baseline, lacks_only_tests)
    bind_trading_rules(run, run.start.commit)
    for waiver in job.earlier_waivers:
        run.journal.put(WAIVER, keys.waiver(waiver.subject, "earlier"), waiver)

    ledger = Ledger(run, job, baseline, excused)
    ledger.publish()
    await ledger.bind_tests_so_far()
    run.progress.say(f"Working on the branch {run.start.branch}. Logs are in {ledger.log_folder}.")
    await Schedule(run, ledger, job.rounds[len(ledger.results) :]).finish()

    verification = await verify_branch(run, ledger)
    results = ledger.results
    reason = f"{counted(sum(bool(result.commit) for result in results), 'round')} committed"
    if dropped := [result.name for result in results if result.outcome == "dropped"]:
        reason += f"; dropped: {', '.join(dropped)}"
    status, reason, next_step = verification.status, f"{reason}. {verification.reason}", ""
    if results[-1].outcome == "stopped":
        status, reason = Status.FAILED, f"{results[-1].name} failed its hard gate: {results[-1].reason} {reason}"
        next_step = start_from_command(run, job.first_number + len(results) - 1)
    return Result(status=status, reason=reason, next_step=next_step, commit=ledger.head, verification=verification)


def _unfit(baseline: Verification, lacks_only_tests: bool) -> Result:
    if red := failing(baseline):
        names = ", ".join(one_line(name) for name in red[:SHOWN]) + (" and more" if len(red) > SHOWN else "")
        cause = f"{counted(len(red), 'test')} failed before any round: {names}."
        remedy = "Mend them, or excuse them with --allow-red."
    elif lacks_only_tests:
        cause, remedy = baseline.reason, f"Put {GUARD} first in --rounds, so that it can supply tests."
    else:
        cause, remedy = baseline.reason, baseline.fixable[0].remedy
    reason = f"Nothing was spent. {cause} {remedy}"
    return Result(status=baseline.status, reason=reason, commit=None, verification=baseline)
