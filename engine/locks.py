"""Tests that authors may not touch, and their appeals against them."""

from collections.abc import Iterable, Sequence

from ..agents.weakness_router import AppealJudge
from ..core.answers import TestClaim, Work
from ..core.evidence import Pin, TestResult, Verification, Waiver, names_test
from ..core.receipt import Decision
from ..verifier import is_test_file
from .calls import Manner, Reply
from .entries import DECISION, LOCKED, WAIVER, Locked
from .learning import learn
from .run import Run, digest

MAX_APPEALS = 10


class Locks:
    """A locked file cannot be edited. A pinned test must also be seen to pass, whatever is changed around it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.files: set[str] = set()
        self.reviewers_files: set[str] = set()
        self.pins: list[Pin] = []
        self.waivers: list[Waiver] = []
        self.told: list[str] = []
        """What the next fixer must hear."""
        self._seen: dict[str, TestResult] = {}
        self._pinned: set[str] = set()
        self._permits: set[str] = set()
        """Files that may be edited once, since a test in them was waived."""
        self._rulings: set[TestClaim] = set()
        for file in run.start.inherited.locked:
            self._lock_file(file)

    def lock_reviewers_file(self, file: str, covers: Sequence[str]) -> None:
        self.reviewers_files.add(file)
        self._lock_file(file, covers)

    def _lock_file(self, file: str, covers: Sequence[str] = ()) -> None:
        self.files.add(file)
        self._run.journal.put(LOCKED, file, Locked(file=file, covers=list(covers)))

    def pin(self, commit: str, tests: Iterable[TestResult]) -> None:
        new = [test for test in tests if test.id not in self._pinned and test.outcome != "skipped"]
        self._seen.update((test.id, test) for test in new)
        self._pinned.update(test.id for test in new)
        if new:
            self.pins.append(Pin(commit=commit, tests=[test.model_copy(update={"message": ""}) for test in new]))

    def start_from(self, baseline: Verification, excused: list[Waiver]) -> None:
        """In existing code, a waiver may name a test before any has been run on a change."""
        self._seen.update((test.id, test) for test in baseline.tests)
        self.waivers += excused

    def failures(self, verification: Verification) -> list[TestResult]:
        excused = [waiver for waiver in self.waivers if waiver.excuses_failure]
        failed = (test for test in verification.tests if test.outcome in ("failed", "error"))
        return [test for test in failed if not any(waiver.covers(test) for waiver in excused)]

    def lock_failures(self, commit: str, verification: Verification) -> None:
        self._seen.update((test.id, test) for test in verification.tests)
        failed = self.failures(verification)
        self.pin(commit, failed)
        for test in failed:
            # A file that cannot load has to be edited, and a test inside a source file must not lock the source.
            if test.outcome == "failed" and is_test_file(test.file):
                self._lock_file(test.file)

    def record_waiver(self, waiver: Waiver) -> None:
        waiver = self._run.journal.put(WAIVER, digest(waiver.subject, waiver.granted_by), waiver)
        if waiver not in self.waivers:
            self.waivers.append(waiver)

    def waive(self, waiver: Waiver) -> None:
        """Record it, and let an author edit the test."""
        self.record_waiver(waiver)
        self._permits.update(self._files_of(waiver.subject))

    def is_waived(self, file: str) -> bool:
        return any(file in self._files_of(waiver.subject) for waiver in self.waivers)

    async def settle(self, reply: Reply[Work], before: str, spare: Iterable[str] = ()) -> tuple[str, list[str]]:
        """Hear an author's appeals, then undo its edits to locked files. Returns a commit, and the files undone."""
        for appeal in reply.answer.appeals[:MAX_APPEALS]:
            await self._hear(appeal, reply, before)
        if not self.files:
            return reply.commit, []
        store = self._run.store
        edits = {path: was for path, (was, _) in store.changes(before, reply.commit).items() if path in self.files}
        undone = {path: edits[path] for path in sorted(edits.keys() - self._permits - set(spare))}
        self._permits -= edits.keys()
        if not undone:
            return reply.commit, []
        told = f"{reply.step.name} edited {', '.join(undone)}, which is locked. The edit was undone."
        self._run.notice(told)
        self.told.append(told)
        return self._run.commit(reply.commit, [before], lambda: store.edited(reply.commit, undone)), list(undone)

    async def _hear(self, appeal: TestClaim, reply: Reply[Work], before: str) -> None:
        if appeal in self._rulings:
            return
        self._rulings.add(appeal)
        run, files = self._run, self._files_of(appeal.test)
        judge = AppealJudge(
            appeal,
            source="\n".join((run.store.read(before, file) or b"").decode(errors="replace") for file in files),
            failure="\n".join(test.message for test in self._seen.values() if names_test(appeal.test, test)).strip(),
            proposed=run.store.diff(before, reply.commit, files=files) if files else "",
        )
        heard = await run.caller.ask(judge, before, Manner())
        ruling, outcome = heard.answer, "upheld" if heard.answer.upheld else "denied"
        question = f"Appeal against {appeal.test}: {appeal.reason}"
        decision = Decision(asked_by=reply.step.name, question=question, remedy=f"appeal {outcome}", text=ruling.reason)
        run.journal.put(DECISION, heard.step.key, decision)
        self.told.append(f"The appeal against {appeal.test} was {outcome}: {ruling.reason}")
        if ruling.upheld:
            self.waive(Waiver(subject=appeal.test, reason=ruling.reason, granted_by="weakness_router"))
        learn(run, ruling.lesson, "a ruling on an appeal", before)

    def _files_of(self, name: str) -> list[str]:
        files = {test.file for test in self._seen.values() if test.file and names_test(name, test)}
        return sorted(files | (self.files & {name.partition("::")[0]}))
