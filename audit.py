"""An audit: the gates alone, on the files as they stand. Nothing is fixed and nothing is committed."""

import asyncio

from gauntlet.checks.scanners.analyzers import ANALYZERS
from gauntlet.core.status import Status
from gauntlet.engine.calls.excerpts import located
from gauntlet.engine.review.findings import FindingLog
from gauntlet.engine.review.panel import Panel
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import ITERATION, Result
from gauntlet.engine.verification.journalled import run_analyzers
from gauntlet.stages.gates import Verdict

SECURITY_ANALYZERS = ("bandit", "semgrep")


async def audit(run: Run) -> Result:
    commit, base, docket = run.start.commit, run.start.base, FindingLog(run.journal)
    run.inbox.take_all()
    run.journal.put(ITERATION, "1", 1)
    checked = await run.verify(commit, base, probe=False)
    probing = asyncio.ensure_future(run.verify(commit, base, probe=True))

    changed = run.store.changes(base, commit) if base else None
    leads: dict[str, list[str]] = {"tester": [], "security": []}
    for analysis in await run_analyzers(run, list(ANALYZERS), commit):
        findings = [each for each in analysis.findings if changed is None or each.file in changed]
        docket.report(analysis.analyzer, findings, "noted", checked.tree, commit)
        reader = "security" if analysis.analyzer in SECURITY_ANALYZERS else "tester"
        leads[reader] += [f"{analysis.analyzer}: {located(finding)}" for finding in findings]
    secrets = await asyncio.to_thread(run.scanner.scan_change, run.store, base or run.store.empty_tree, commit)
    docket.report("secrets", secrets, "blocking", checked.tree, commit)

    await Panel(run, docket).review(commit, checked, probing, 1, analysis=leads)
    verification = await probing
    proven_first = sorted(docket.open(), key=lambda case: case.fate != "confirmed")
    verdict = Verdict(commit, verification, proven_first, reviewed=True)
    return Result(
        status=Status.FAILED if verdict.cases else verification.status,
        reason=verdict.blockers or f"All four gates passed this tree: {verification.reason}",
        commit=commit,
        verification=verification,
    )
