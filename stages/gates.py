"""The four gates. A tree is clean when the verifier, the Tester, Security and QA have all passed it."""

import asyncio
from dataclasses import dataclass

from gauntlet.core.journal import Kind
from gauntlet.core.records.answers import Finding, Remedy
from gauntlet.core.records.evidence import Verification
from gauntlet.core.records.receipt import TrackedFinding
from gauntlet.core.text import counted, one_line
from gauntlet.engine.commits import History
from gauntlet.engine.review.findings import FindingLog
from gauntlet.engine.review.panel import Panel
from gauntlet.engine.review.reviewer_tests import add_tests
from gauntlet.engine.review.triage import Triage
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import ITERATION
from gauntlet.stages.locks import Locks

EARLY_CHECKS_FROM = Kind("early_checks_from", int)
"""The first iteration in which earlier tests are checked before the reviews.

It is 1, unless release 0.1.0 began the run. That had no such check, so the iterations that it began keep their reviews
and are checked after them. A resume then takes the journalled path, and still cannot deliver a broken test.
"""


@dataclass(frozen=True)
class Verdict:
    commit: str
    verification: Verification
    cases: list[TrackedFinding]
    """Those that are open."""
    reviewed: bool

    @property
    def passed(self) -> bool:
        return self.reviewed and not self.cases and not self.verification.fixable

    @property
    def has_secret(self) -> bool:
        return any(case.source == "secrets" for case in self.cases)

    @property
    def distance(self) -> tuple[bool, int, int]:
        """From clean. Smaller is better."""
        passing = 0 if self.reviewed else self.verification.count("passed")
        return not self.reviewed, -passing, len(self.cases) + len(self.verification.blocks)

    @property
    def blockers(self) -> str:
        said = [self.verification.reason] if self.verification.blocks else []
        titles = "; ".join(f"{case.id}: {one_line(case.finding.title, 100)}" for case in self.cases[:3])
        return " ".join(said + ([f"{counted(len(self.cases), 'open finding')} ({titles})."] if self.cases else []))


class Gates:
    def __init__(self, run: Run, history: History, locks: Locks) -> None:
        self._run, self._history, self._locks = run, history, locks
        self._docket = FindingLog(run.journal)
        self._panel = Panel(run, self._docket)
        self._verdicts: dict[tuple[object, ...], Verdict] = {}
        self.iterations = 0
        self._early_checks_from = run.journal.put(EARLY_CHECKS_FROM, "", run.journal.count(ITERATION) + 1)

    def has_judged_head(self) -> bool:
        return self._state() in self._verdicts

    def _state(self) -> tuple[object, ...]:
        """All that a verdict depends on. The same question is never asked twice."""
        run, plan = self._run, self._run.situation.plan
        return run.store.tree_of(self._history.head), len(self._locks.waivers), run.inbox.epoch, repr(plan)

    async def judge(self, offers: tuple[Remedy, ...]) -> Verdict:
        if not (verdict := self._verdicts.get(state := self._state())):
            self.iterations += 1
            self._run.journal.put(ITERATION, str(self.iterations), self.iterations)
            verdict = await self._judge(self._history.head, offers)
            # The head may have gained the tests that confirmed findings, and nothing else.
            self._verdicts[state] = self._verdicts[self._state()] = verdict
        self.reinstate(verdict)
        return verdict

    def reinstate(self, verdict: Verdict) -> None:
        """Its tree is back, and so are its findings."""
        for case in verdict.cases:
            self._docket.file(case)

    async def _judge(self, commit: str, offers: tuple[Remedy, ...]) -> Verdict:
        run, locks, docket = self._run, self._locks, self._docket
        terms = (run.start.base, list(locks.waivers), list(locks.pins))
        checked = await run.verify(commit, *terms, probe=False)
        if self.iterations >= self._early_checks_from:
            checked = await locks.earlier_tests.judge(commit, checked)
        locks.lock_what_ran(commit, checked)
        locks.bind_what_passed(commit, checked)
        locks.earlier_tests.note_secrets(commit, [secret.file for secret in self._history.secrets])
        self._close_confirmed(commit, checked)
        docket.report("secrets", self._history.secrets, "blocking", checked.tree, commit)
        docket.report(
            "engine", self._idleness(commit) + locks.switched_off(commit, checked), "blocking", checked.tree, commit
        )
        if checked.fixable or any(case.source in ("secrets", "engine") for case in docket.open()):
            return Verdict(commit, checked, docket.open(), reviewed=False)

        probing = asyncio.ensure_future(run.verify(commit, *terms, probe=True))
        await self._lock_proofs(await self._panel.review(commit, checked, probing, self.iterations, offers))
        verification = await locks.earlier_tests.judge(commit, await probing)
        locks.bind_what_passed(commit, verification)
        return Verdict(commit, verification, docket.open(), reviewed=not verification.fixable)

    def _close_confirmed(self, commit: str, checked: Verification) -> None:
        for case in self._docket.open():
            if case.fate == "confirmed" and (file := case.finding.test):
                outcomes = {test.outcome for test in checked.tests if test.file == file.path}
                if self._locks.is_waived(file.path):
                    self._docket.close(case, "waived", commit)
                elif "passed" in outcomes and not checked.fixable:
                    self._docket.close(case, "fixed", commit)

    def _idleness(self, commit: str) -> list[Finding]:
        base = self._run.start.base
        if base is None or self._run.store.changes(base, commit).keys() - self._locks.reviewers_files:
            return []
        return [Finding(title="Nothing was changed", detail="The code is as it was, so the request is not met.")]

    async def _lock_proofs(self, confirmed: list[Triage]) -> None:
        if not confirmed:
            return
        run, wanted = self._run, [trial.case.finding.test for trial in confirmed if trial.case.finding.test]
        commit, files = add_tests(run, self._history.head, wanted)
        results = [test for trial in confirmed for test in trial.results]
        if files != wanted:  # Two reviewers chose one path, so some tests have new ids.
            results = await run.run_tests(commit, [file.path for file in files])
        titles = "\n".join(f"- {one_line(trial.case.finding.title, 70)}" for trial in confirmed)
        await self._history.advance(run.store.tree_of(commit), f"Add tests for the bugs found in review\n\n{titles}")
        for trial, file in zip(confirmed, files, strict=True):
            finding = trial.case.finding.model_copy(update={"test": file})
            covering = file.model_copy(update={"covers": [*file.covers, *filter(None, [finding.requirement])]})
            self._locks.lock_reviewers_file(self._history.head, covering, [t for t in results if t.file == file.path])
            self._docket.file(trial.case.model_copy(update={"finding": finding}))
