"""Tests that passed earlier in a run. They bind every later author, unless they are waived."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from gauntlet.checks.rules.blocks import capped
from gauntlet.checks.rules.r4_earlier_tests import BrokenTest, TestedCommit, binding_tests
from gauntlet.core.journal import Kind
from gauntlet.core.records.evidence import Block, TestResult, Verification, Waiver
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import WAIVER
from gauntlet.verifier import is_test_file

BROKEN_TESTS = Kind("broken_tests", list[BrokenTest])
MAX_NAMES_IN_NOTE = 10
REMEDY = (
    "Restore the behaviour that it checks, and the test if it was removed or loosened. If it is wrong or rightly gone, "
    "name it in `appeals`; or its file, or the fixture that had to change."
)


class EarlierTests:
    """Unlike a locked test, one of these may be edited, moved or renamed, as long as its earlier form still passes."""

    def __init__(self, run: Run, commits: Iterable[TestedCommit] = ()) -> None:
        self._run = run
        self._commits = list(commits)
        self._secret_files: dict[str, list[str]] = {}
        self._waivers: list[Waiver] = []
        self.broken: list[BrokenTest] = []
        """At the commit that was judged last."""

    def bind(self, commit: str, tests: Sequence[TestResult] | None = None, waived: Iterable[str] = ()) -> None:
        """Hold later commits to the tests that pass at this one."""
        self._commits = [*self._before(commit), TestedCommit(commit, tests, _normalized(waived))]

    def followed_by(self, commits: Iterable[str]) -> "EarlierTests":
        """A copy that also holds to these commits, which may yet be dropped."""
        return EarlierTests(self._run, [*self._commits, *map(TestedCommit, commits)])

    def release(self, *names: str) -> None:
        """Stop holding to these tests or files as they have been. Whatever takes their place binds in turn."""
        self._commits = [replace(tested, waived=tested.waived | _normalized(names)) for tested in self._commits]

    def release_broken(self, broken: Sequence[BrokenTest]) -> None:
        """Stop holding to exactly these forms of these tests."""
        for index, tested in enumerate(self._commits):
            ids = {test.id for test in broken if test.commit == tested.commit}
            self._commits[index] = replace(tested, waived=tested.waived | ids)

    def note_secrets(self, commit: str, files: Iterable[str]) -> None:
        """These files of `commit` hold secrets, which the next author must take out."""
        self._secret_files[commit] = list(files)

    async def broken_at(self, commit: str, tests: Sequence[TestResult] | None = None) -> list[BrokenTest]:
        run = self._run
        earlier = self._before(commit)
        if not earlier:
            return []

        async def find() -> list[BrokenTest]:
            with run.verifying("earlier tests"):
                return await run.verifier.find_broken_tests(earlier, TestedCommit(commit, tests))

        terms = [(tested.commit, tested.waived) for tested in earlier]
        return await run.journal.once(BROKEN_TESTS, keys.broken_tests(commit, run.inbox.epoch, terms), find)

    async def broken_between(
        self, before: str, after: str, tests: Sequence[TestResult] | None = None
    ) -> list[BrokenTest]:
        """What this one change broke. `tests` are the results at `after`."""
        broken = await self.broken_at(after, tests)
        if not broken:
            return []
        already = {(test.commit, test.id) for test in await self.broken_at(before)}
        return [test for test in broken if (test.commit, test.id) not in already]

    async def accept_user_edit(self, before: str, after: str) -> None:
        """The user may change any test, and any behaviour."""
        self.release(*self._run.store.changes(before, after))
        self._waive(await self.broken_between(before, after), "The user's edit changed what it checks.", "the user")

    async def accept_new_interface(self, before: str, after: str) -> None:
        """Coders follow a new interface by rewriting tests, and by removing those that use a name that is gone."""
        broken = await self.broken_between(before, after)
        outdated = [test for test in broken if test.still_runs or not test.asserted]
        self._waive(outdated, "The plan's interface changed.", "architect")

    def record_waivers(self) -> None:
        """Put on the record the waivers that were granted here, with no appeal."""
        for waiver in self._waivers:
            self._run.journal.put(WAIVER, keys.waiver(waiver.subject, f"{waiver.granted_by}: {waiver.reason}"), waiver)

    async def judge(self, commit: str, verification: Verification) -> Verification:
        """`verification` with a block for each earlier test that `commit` breaks."""
        if any(block.rule == "R1" and not block.file for block in verification.fixable):
            return verification  # The suite did not run to its end, and would not in an earlier form either.
        broken = await self.broken_at(commit, verification.tests)
        needed_secret = [test for test in broken if self._relied_on_secret(test)]
        self._waive(needed_secret, "It relied on a secret that had to be removed.", "the secret scan")
        self.record_waivers()
        self.broken = [test for test in broken if test not in needed_secret]
        waivers = list(dict.fromkeys([*verification.waivers, *self._waivers]))
        notes = verification.notes + self._notes_on_removals(commit, verification)
        return with_blocks(verification, self.broken).model_copy(update={"waivers": waivers, "notes": notes})

    def _before(self, commit: str) -> list[TestedCommit]:
        if self._commits and self._commits[-1].commit == commit:
            return self._commits[:-1]
        return self._commits

    def _waive(self, broken: list[BrokenTest], reason: str, granted_by: str) -> None:
        self.release_broken(broken)
        for subject in dict.fromkeys(test.subject for test in broken):
            self._waivers.append(Waiver(subject=subject, reason=reason, granted_by=granted_by))

    def _relied_on_secret(self, test: BrokenTest) -> bool:
        """Whether taking a secret out of the code can explain the failure. One in a test alone changes no behaviour."""
        files = self._secret_files.get(test.commit, [])
        modules = [PurePosixPath(file).stem for file in files if not is_test_file(file)]
        if not modules:
            return False
        if test.file in files:
            return True
        if not test.still_runs:
            return False
        source = (self._run.store.read(test.commit, test.file) or b"").decode(errors="replace")
        return not test.asserted or any(module in source for module in modules)

    def _notes_on_removals(self, commit: str, verification: Verification) -> list[str]:
        """Merging two tests is honest tidying, so a smaller suite is reported and not blocked."""
        if self.broken:
            return []
        running = {test.id for test in verification.tests if test.outcome != "skipped"}
        for tested in self._before(commit):
            bound = binding_tests(tested.tests or (), tested.waived)
            if len(running) < len(bound):
                gone = [test.id for test in bound if test.id not in running]
                names = ", ".join(gone[:MAX_NAMES_IN_NOTE])
                return [f"Fewer tests run than earlier in this run. These are gone, and would still pass: {names}."]
        return []


def with_blocks(verification: Verification, broken: Sequence[BrokenTest]) -> Verification:
    """Add a block for each broken test that has none yet."""
    blocked = {block.subject for block in verification.blocks}
    blocks = []
    for test in broken:
        if blocked.isdisjoint((test.id, test.subject)):
            blocked.add(test.subject)
            title = f"{test.subject} {test.problem}, in the form in which it passed earlier in this run"
            blocks.append(
                Block(
                    rule="R4", title=title, evidence=test.evidence, remedy=REMEDY, subject=test.subject, file=test.file
                )
            )
    return verification.model_copy(update={"blocks": verification.blocks + capped(blocks)})


def _normalized(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.removeprefix("./").rstrip("/") for name in names)
