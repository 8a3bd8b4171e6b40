"""Tests that authors may not touch, and their appeals against them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from gauntlet.agents.weakness_router import AppealJudge
from gauntlet.core.records.answers import Finding, Plan, TestClaim, TestFile, Work
from gauntlet.core.records.evidence import Block, Pin, TestResult, Verification, Waiver, names_test
from gauntlet.core.records.receipt import Decision
from gauntlet.engine.calls.caller import CallOptions, Reply
from gauntlet.engine.learning import learn
from gauntlet.engine.review.reviewer_tests import not_run
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import DECISION, LOCKED, WAIVER, Locked
from gauntlet.engine.verification.earlier_tests import EarlierTests
from gauntlet.verifier import is_test_file

MAX_APPEALS = 10


class Locks:
    """A locked file cannot be edited. A pinned test must also be seen to pass, whatever is changed around it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.files: set[str] = set()
        self.reviewers_files: set[str] = set()
        self.pins: list[Pin] = []
        self.waivers: list[Waiver] = []
        self.earlier_tests = EarlierTests(run)
        self.told: list[str] = []
        """What the next fixer must hear."""
        self._seen: dict[str, TestResult] = {}
        self._permits: dict[str, TestClaim | None] = {}
        """Files that may be edited once, since a test in them was waived; with the appeal, if its judge saw no edit."""
        self._appeals: set[TestClaim] = set()
        self._superseded: set[str] = set()
        for file in run.start.inherited.locked:
            self._lock_file(file)

    def start_from(self, baseline: Verification, excused: list[Waiver]) -> None:
        """In existing code, a waiver may name a test before any has been run on a change."""
        self._seen.update((test.id, test) for test in baseline.tests)
        self.waivers += excused

    def lock_reviewers_file(self, commit: str, file: TestFile, results: list[TestResult]) -> None:
        """Each of its tests is pinned when it is first seen to run. Until one is, the file as a whole is."""
        self.reviewers_files.add(file.path)
        self._lock_file(file.path, file.covers)
        ran = [test for test in results if test.outcome != "skipped"]
        self._pin(commit, ran or [TestResult(id=file.path, file=file.path, outcome="error")])

    def lock_what_ran(self, commit: str, verification: Verification) -> None:
        """Every test that failed, if only once, and the reviewers' that were corrected or have only now loaded."""
        self._seen.update((test.id, test) for test in verification.tests)
        excused = [waiver for waiver in self.waivers if waiver.excuses_failure]
        failed = [test for test in verification.tests if test.failing and not any(w.covers(test) for w in excused)]
        theirs = [test for test in verification.tests if test.file in self.reviewers_files and test.outcome == "passed"]
        blocked = {block.subject for block in verification.blocks}
        flaky = [test for test in verification.tests if test.flaky and test.id in blocked]
        self._pin(commit, [test for test in failed + flaky + theirs if not self._awaits_correction(test)])
        for test in failed:
            # A file that cannot load has to be edited, and a test inside a source file must not lock the source.
            if test.outcome == "failed" and is_test_file(test.file):
                self._lock_file(test.file)

    def bind_what_passed(self, commit: str, verification: Verification) -> None:
        """Hold later authors to the tests that passed, but for those that someone is expected to change."""
        # A test that was bent to fit broken code must not bind the author who puts both right.
        waived = {block.file for block in verification.blocks if block.rule == "R4" and block.file}
        for waiver in self.waivers:
            awaits_edit = not self._permits.keys().isdisjoint(self._files_of(waiver.subject))
            awaits_new_behaviour = waiver.subject in self._superseded and waiver not in verification.waivers
            if waiver.excuses_failure or awaits_edit or awaits_new_behaviour:
                waived.add(waiver.subject)
        self.earlier_tests.bind(commit, verification.tests, waived)

    def switched_off(self, commit: str, verification: Verification) -> list[Finding]:
        """Reviewers' tests that did not run though their file did. No pin can name one that was never seen."""
        results = defaultdict(list)
        for test in verification.tests:
            results[test.file].append(test)
        remedy = "Remove whatever skips or deselects it. If the test is wrong, appeal."
        return [
            Finding(title=f"The locked test {name} did not run", file=file, detail=remedy)
            for file in sorted(self.reviewers_files & results.keys())
            for name in not_run(file, self._run.store.read(commit, file) or b"", results[file])
        ]

    def waive(self, waiver: Waiver, *, permit_edit: bool = True) -> None:
        """It frees the test as it is now. Whatever takes its place is pinned in turn."""
        waiver = self._run.journal.put(WAIVER, keys.waiver(waiver.subject, waiver.granted_by), waiver)
        self.waivers.append(waiver)
        self.earlier_tests.release(waiver.subject)
        self._permits |= dict.fromkeys(self._files_of(waiver.subject) if permit_edit else ())
        kept = ((pin.commit, [test for test in pin.tests if not waiver.covers(test)]) for pin in self.pins)
        self.pins = [Pin(commit=commit, tests=tests) for commit, tests in kept if tests]

    async def supersede(self, plan: Plan, role: str, commit: str) -> None:
        """Waive the tests that the plan replaces. With no new requirement as the reason, someone else must agree."""
        for claim in plan.supersedes:
            self._superseded.add(claim.test)
            if self._run.start.base and plan.changes_behaviour:
                self.waive(Waiver(subject=claim.test, reason=claim.reason, granted_by=role))
            else:
                await self._hear(claim, role, commit, commit)

    def named_by_lint(self, blocks: list[Block]) -> list[str]:
        """Lint may demand an edit to a locked file. A tool names it from its own folder, which may be any."""
        said = "\n".join(block.evidence for block in blocks if block.rule == "R5")
        return [file for file in self.files if PurePosixPath(file).name in said]

    def is_waived(self, file: str) -> bool:
        return any(file in self._files_of(waiver.subject) for waiver in self.waivers)

    async def settle(self, reply: Reply[Work], before: str, spare: Sequence[str] = ()) -> tuple[str, list[str]]:
        """Hear an author's appeals, then undo its edits to locked files. Returns a commit, and the files undone."""
        for appeal in reply.answer.appeals[:MAX_APPEALS]:
            await self._hear(appeal, reply.step.name, before, reply.commit)
        store = self._run.store
        edits = store.changes(before, reply.commit) if self.files or self._permits else {}
        undone = {}
        for path in sorted(self.files & edits.keys()):
            if unseen := self._permits.get(path):
                is_allowed = await self._rule(unseen, reply.step.name, before, reply.commit) is not None
            else:
                is_allowed = path in self._permits or path in spare
            if not is_allowed:
                undone[path] = edits[path][0]
        for path in edits.keys() - undone.keys():
            self._permits.pop(path, None)
        if not undone:
            return reply.commit, []
        told = f"{reply.step.name} edited {', '.join(undone)}, which is locked. The edit was undone."
        self._run.notice(told)
        self.told.append(told)
        return self._run.commit(reply.commit, [before], lambda: store.edited(reply.commit, undone)), list(undone)

    async def _hear(self, appeal: TestClaim, asked_by: str, before: str, after: str) -> None:
        """`after` holds the correction that the author proposes, if any."""
        if appeal in self._appeals:
            return
        self._appeals.add(appeal)
        if waiver := await self._rule(appeal, asked_by, before, after):
            self.waive(waiver)
            uncorrected = self._files_of(appeal.test) - self._run.store.changes(before, after).keys()
            self._permits |= dict.fromkeys(uncorrected, appeal)

    async def _rule(self, appeal: TestClaim, asked_by: str, before: str, after: str) -> Waiver | None:
        run = self._run
        heard = await run.caller.ask(self._judge_for(appeal, before, after), before, CallOptions())
        ruling, outcome = heard.answer, "upheld" if heard.answer.upheld else "denied"
        question = f"Appeal against {appeal.test}: {appeal.reason}"
        decision = Decision(asked_by=asked_by, question=question, remedy=f"appeal {outcome}", text=ruling.reason)
        run.journal.put(DECISION, heard.step.key, decision)
        self.told.append(f"The appeal against {appeal.test} was {outcome}: {ruling.reason}")
        learn(run, ruling.lesson, "a ruling on an appeal", before)
        waiver = Waiver(subject=appeal.test, reason=ruling.reason, granted_by="weakness_router")
        return waiver if ruling.upheld else None

    def _judge_for(self, appeal: TestClaim, before: str, after: str) -> AppealJudge:
        """The judge is shown the test as it binds, which is an earlier form if an author has changed it since."""
        store = self._run.store
        broken = [test for test in self.earlier_tests.broken if test.is_named_by([appeal.test.rstrip("/")])]
        files = self._files_of(appeal.test) or sorted({test.file for test in broken})
        if not files and appeal.test in store.entries(after):
            # It names a fixture, on which any of the broken tests may rely.
            files = [appeal.test]
            broken = self.earlier_tests.broken
        original = broken[0].commit if broken else before
        failures = [test.message for test in self._seen.values() if names_test(appeal.test, test)]
        failures += [test.evidence for test in broken]
        return AppealJudge(
            appeal,
            source="\n".join((store.read(original, file) or b"").decode(errors="replace") for file in files),
            failure="\n".join(failures).strip(),
            proposed=store.diff(original, after, files=files) if files else "",
        )

    def _lock_file(self, file: str, covers: Sequence[str] = ()) -> None:
        if covers or file not in self.files:
            self.files.add(file)
            self._run.journal.put(LOCKED, keys.lock(file, covers), Locked(file=file, covers=list(covers)))

    def _pin(self, commit: str, tests: list[TestResult]) -> None:
        self._seen.update((test.id, test) for test in tests)
        pinned = {test.id for pin in self.pins for test in pin.tests}
        if new := [test.model_copy(update={"message": ""}) for test in tests if test.id not in pinned]:
            # One pin for each commit, since the verifier may have to run each in that commit's form.
            same = self.pins.pop().tests if self.pins and self.pins[-1].commit == commit else []
            self.pins.append(Pin(commit=commit, tests=same + new))

    def _awaits_correction(self, test: TestResult) -> bool:
        return test.file in self._permits and any(waiver.covers(test) for waiver in self.waivers)

    def _files_of(self, name: str) -> list[str]:
        files = {test.file for test in self._seen.values() if test.file and names_test(name, test)}
        return sorted(files | (self.files & {name.partition("::")[0]}))
