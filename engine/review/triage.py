"""One reviewer's pass over a tree. Its findings are tried, not believed."""

import asyncio
from dataclasses import dataclass, field, replace

from gauntlet.agents.reviewer import Reviewer
from gauntlet.core.records.answers import Finding, Remedy, Review, TestFile
from gauntlet.core.records.evidence import TestResult, Verification
from gauntlet.core.records.receipt import FindingStatus, ReviewPass, TrackedFinding
from gauntlet.core.text import clip, one_line
from gauntlet.engine.calls.excerpts import bounded_diff
from gauntlet.engine.calls.roles import consult
from gauntlet.engine.review.findings import FindingLog
from gauntlet.engine.review.reviewer_tests import add_tests, redaction_in
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import GATE


@dataclass(frozen=True)
class Triage:
    case: TrackedFinding
    results: list[TestResult] = field(default_factory=list)
    """Of its test, if that confirmed it."""
    doubtful: bool = False
    """It goes back once to its author."""


class Reviews:
    def __init__(self, run: Run, docket: FindingLog, kind: type[Reviewer]) -> None:
        self._run, self._docket, self._kind = run, docket, kind
        self._last_seen: str | None = None
        self._terms: object = None

    async def review(
        self, commit: str, verification: Verification, leads: list[str], iteration: int, offers: tuple[Remedy, ...] = ()
    ) -> list[Triage]:
        """Files each finding's fate and the gate's verdict. Returns the findings that were confirmed."""
        run, role = self._run, self._kind.role
        if self._terms != (terms := (run.inbox.epoch, run.situation.plan)):
            # A new note or plan changes what is asked for, so the whole is judged afresh.
            self._terms, self._last_seen = terms, None
        since = self._last_seen or run.start.base or run.start.commit
        diff = await asyncio.to_thread(bounded_diff, run.store, since, commit)
        reviewer = self._kind(verification, diff, bool(self._last_seen), self._docket.of(role), leads)
        reply = await consult(run, reviewer, commit, offers=offers)
        review = reply.answer
        trials = await self._try(review.findings, commit, {})
        if review.verdict != "BLOCK" and (doubtful := {t.case.id: t.case for t in trials.values() if t.doubtful}):
            second = (await consult(run, replace(reviewer, returned=tuple(doubtful.values())), commit)).answer
            withdrawn = {name: _with(trials[name], "unfounded", "Withdrawn by its author.") for name in doubtful}
            trials |= withdrawn | await self._try(second.findings, commit, trials)
            review = second if second.verdict == "BLOCK" else review
        if review.verdict == "BLOCK":
            trials = self._enforce_block(review, trials, commit)

        for case in self._docket.of(role):
            if case.is_open and case.id not in trials:
                self._docket.close(case, "fixed", commit)
        for trial in trials.values():
            self._docket.file(trial.case)
        self._last_seen = commit
        gate = ReviewPass(
            role=role,
            iteration=iteration,
            tree=verification.tree,
            verdict=review.verdict or "",
            passed=not any(trial.case.is_open for trial in trials.values()),
            summary=review.summary,
            notes=review.notes,
        )
        run.journal.put(GATE, reply.step.key, gate)
        return [trial for trial in trials.values() if trial.case.fate == "confirmed"]

    async def _try(self, findings: list[Finding], commit: str, this_pass: dict[str, Triage]) -> dict[str, Triage]:
        run, role, tree = self._run, self._kind.role, self._run.store.tree_of(commit)
        cases: dict[str, TrackedFinding] = {}
        for finding in findings:
            earlier = self._docket.recall(role, finding, [trial.case for trial in this_pass.values()])
            if earlier and self._is_settled(earlier, finding, commit, this_pass):
                continue
            name = earlier.id if earlier and earlier.id not in cases else self._docket.new_id(role)
            cases[name] = TrackedFinding(id=name, source=role, finding=finding, fate="noted", tree=tree)

        tests = {name: case.finding.test for name, case in cases.items() if case.finding.test}
        trials = {name: self._without_test(case, commit) for name, case in cases.items()}
        if tests:
            with_tests, placed = add_tests(run, commit, list(tests.values()))
            first = await run.run_tests(with_tests, [file.path for file in placed])
            failing = sorted({test.file for test in first if test.outcome == "failed"})
            second = await run.run_tests(with_tests, failing, time=2) if failing else []
            for name, file in zip(tests, placed, strict=True):
                trials[name] = _weigh(trials[name], file, first, second)
        return trials

    def _is_settled(self, earlier: TrackedFinding, finding: Finding, commit: str, this_pass: dict[str, Triage]) -> bool:
        """Only a new test reopens what a test or a ruling has decided."""
        old, new = earlier.finding.test, finding.test
        if new and not (old and old.content == new.content):
            return False
        if earlier.id in this_pass:
            return not this_pass[earlier.id].doubtful
        passes_in_suite = new and old and self._run.store.read(commit, old.path) == old.content.encode()
        return earlier.fate in ("refuted", "waived") or bool(passes_in_suite)

    def _without_test(self, case: TrackedFinding, commit: str) -> Triage:
        finding, plan = case.finding, self._run.situation.plan
        content = self._run.store.read(commit, finding.file.removeprefix("./")) if finding.file else None
        has_line = content is not None and 0 < (finding.line or 0) <= max(1, len(content.splitlines()))
        has_requirement = plan is not None and any(each.id == finding.requirement for each in plan.requirements)
        if has_line or has_requirement:
            return _with(Triage(case), "blocking" if finding.is_serious else "noted")
        reason = "It names no line of a real file, and no requirement."
        return _with(Triage(case, doubtful=finding.is_serious), "unfounded", reason)

    def _enforce_block(self, review: Review, trials: dict[str, Triage], commit: str) -> dict[str, Triage]:
        """A BLOCK always blocks, so the fixer must be given something to mend."""
        standing = {name: trial for name, trial in trials.items() if trial.case.fate in ("noted", "unfounded")}
        trials = trials | {name: _with(t, "blocking") for name, t in standing.items() if t.case.finding.is_serious}
        if any(trial.case.is_open for trial in trials.values()):
            return trials
        if standing:
            return trials | {name: _with(trial, "blocking") for name, trial in standing.items()}
        role = self._kind.role
        said = [review.summary, *review.notes, *(f"{each.title}: {each.detail}" for each in review.findings)]
        finding = Finding(title=f"The {role} review blocks", detail="\n".join(filter(None, said)))
        name = earlier.id if (earlier := self._docket.recall(role, finding)) else self._docket.new_id(role)
        case = TrackedFinding(
            id=name, source=role, finding=finding, fate="blocking", tree=self._run.store.tree_of(commit)
        )
        return trials | {name: Triage(case)}


def _weigh(untested: Triage, file: TestFile, first: list[TestResult], second: list[TestResult]) -> Triage:
    if redaction := redaction_in(file):
        return _with(replace(untested, doubtful=True), untested.case.fate, f"Its test {redaction}")
    results = [test for test in first if test.file == file.path and test.outcome != "skipped"]
    outcomes = {test.outcome for test in results}
    failed_again = {test.id for test in second if test.outcome == "failed"}
    failed = [test for test in results if test.outcome == "failed"]
    if outcomes == {"passed"}:
        return _with(Triage(untested.case), "refuted", f"Its test passed: {one_line(results[0].id)}")
    if failed and "error" not in outcomes and all(test.id in failed_again for test in failed):
        case = untested.case.model_copy(update={"finding": untested.case.finding.model_copy(update={"test": file})})
        return _with(
            Triage(case, results), "confirmed", f"{failed[0].id} failed twice:\n{clip(failed[0].message, 3000)}"
        )
    if errors := [test.message for test in results if test.outcome == "error"]:
        why = f"could not be loaded:\n{clip(errors[0], 3000)}"
    else:
        why = "failed only once." if failed else "did not run."
    return _with(replace(untested, doubtful=True), untested.case.fate, f"Its test {why}")


def _with(trial: Triage, fate: FindingStatus, proof: str = "") -> Triage:
    return replace(trial, case=trial.case.model_copy(update={"fate": fate, "proof": proof or trial.case.proof}))
