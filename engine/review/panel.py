"""The reviewers, side by side on one tree."""

import asyncio
from collections.abc import Awaitable, Mapping

from gauntlet.agents.reviewers import reviewers
from gauntlet.checks.scanners.trading import trading_leads
from gauntlet.core.records.answers import Remedy
from gauntlet.core.records.evidence import Verification
from gauntlet.engine.review.findings import FindingLog
from gauntlet.engine.review.hints import bind_trading_rules, survivors, unproven
from gauntlet.engine.review.triage import Reviews, Triage
from gauntlet.engine.run import Run, finish_all


class Panel:
    def __init__(self, run: Run, docket: FindingLog) -> None:
        self._run = run
        self._reviews = {kind.role: Reviews(run, docket, kind) for kind in reviewers()}

    async def review(
        self,
        commit: str,
        checked: Verification,
        probing: Awaitable[Verification],
        iteration: int,
        offers: tuple[Remedy, ...] = (),
        analysis: Mapping[str, list[str]] | None = None,
    ) -> list[Triage]:
        """Returns the findings that were confirmed. `analysis` has more leads for each role."""
        run = self._run
        bind_trading_rules(run, commit)

        async def review(role: str) -> list[Triage]:
            verification, leads = checked, list((analysis or {}).get(role, []))
            if role == "tester":
                # It alone waits for the probes, since the breakages that survive are its leads.
                verification = await probing
                if verification.fixable and run.start.mode != "audit":
                    return []  # The tests are blind, and the fixer must deal with that first.
                leads += survivors(verification)
            elif role == "security" and run.situation.trading:
                leads += await asyncio.to_thread(trading_leads, run.store, commit)
            elif role == "qa":
                leads += unproven(run, checked)
            return await self._reviews[role].review(commit, verification, leads, iteration, offers)

        return [trial for confirmed in await finish_all(*map(review, self._reviews)) for trial in confirmed]
