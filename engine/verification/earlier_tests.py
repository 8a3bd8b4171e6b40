"""Tests that passed earlier in a run. They bind every later author, unless they are waived.

Unlike a locked test, one of these may be edited, moved or renamed, as long as its earlier form still passes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from gauntlet.checks.rules.blocks import capped
from gauntlet.checks.rules.r4_earlier_tests import BrokenTest, TestedCommit, binding_tests
from gauntlet.core.records.evidence import Block, TestResult, Verification, Waiver
from gauntlet.core.repo.store import Store
from gauntlet.engine.verification.journalled import JournalledVerifier
from gauntlet.engine.verification.waivers import Waivers
from gauntlet.verifier import is_test_file

MAX_NAMES_IN_NOTE = 10
REMEDY = (
    "Restore the behaviour that it checks, and the test if it was removed or loosened. If it is wrong or rightly gone, "
    "name it in `appeals`; or its file, or the fixture that had to change."
)


class EarlierTests:
    def __init__(
        self, store: Store, verifier: JournalledVerifier, waivers: Waivers, commits: Iterable[TestedCommit] = ()
    ) -> None:
        self._store = store
        self._verifier = verifier
        self._waivers = waivers
        self._commits = list(commits)
        self._files_with_secrets: dict[str, list[str]] = {}
        self._granted_here: list[Waiver] = []
        self.broken: list[BrokenTest] = []
        """The tests that the commit which was judged last has broken."""

    def bind(self, commit: str, tests: Sequence[TestResult] | None = None, waived: Iterable[str] = ()) -> None:
        """Hold later commits to the tests that pass at this one."""
        self._commits = [*self._before(commit), TestedCommit(commit, tests, _normalized(waived))]

    def followed_by(self, commits: Iterable[str]) -> "EarlierTests":
        """Make a copy that also holds to these commits, which may yet be dropped."""
        return EarlierTests(self._store, self._verifier, self._waivers, [*self._commits, *map(TestedCommit, commits)])

    def release(self, *names: str) -> None:
        """Stop holding to these tests or files as they have been. Whatever takes their place binds in turn."""
        self._commits = [replace(tested, waived=tested.waived | _normalized(names)) for tested in self._commits]

    def release_broken(self, broken: Sequence[BrokenTest]) -> None:
        """Stop holding to exactly these forms of these tests."""
        for index, tested in enumerate(self._commits):
            ids = {test.id for test in broken if test.commit == tested.commit}
            self._commits[index] = replace(tested, waived=tested.waived | ids)

    def note_secrets(self, commit: str, files: Iterable[str]) -> None:
        """Remember that these files of `commit` hold secrets, which the next author must take out."""
        self._files_with_secrets[commit] = list(files)

    async def broken_at(self, commit: str, tests: Sequence[TestResult] | None = None) -> list[BrokenTest]:
        """Find the earlier tests that do not pass on the code of `commit`. `tests` are its own results, if known."""
        earlier = self._before(commit)
        if not earlier:
            return []
        return await self._verifier.find_broken_tests(earlier, TestedCommit(commit, tests))

    async def broken_between(
        self, before: str, after: str, tests: Sequence[TestResult] | None = None
    ) -> list[BrokenTest]:
        """Find the earlier tests that this one change broke. `tests` are the results at `after`."""
        broken = await self.broken_at(after, tests)
        if not broken:
            return []
        already = {(test.commit, test.id) for test in await self.broken_at(before)}
        return [test for test in broken if (test.commit, test.id) not in already]

    async def accept_user_edit(self, before: str, after: str) -> None:
        """Waive whatever the user's edit broke. They may change any test, and any behaviour."""
        self.release(*self._store.changes(before, after))
        self._waive(await self.broken_between(before, after), "The user's edit changed what it checks.", "the user")

    async def accept_new_interface(self, before: str, after: str) -> None:
        """Waive the tests that coders rewrote for a new interface, or removed because they used a name that is gone."""
        broken = await self.broken_between(before, after)
        outdated = [test for test in broken if test.still_runs or not test.asserted]
        self._waive(outdated, "The plan's interface changed.", "architect")

    def record_waivers(self) -> None:
        """Put on the record the waivers that were granted here, with no appeal."""
        for waiver in self._granted_here:
            self._waivers.grant(waiver, scope=f"{waiver.granted_by}: {waiver.reason}")

    async def judge(self, commit: str, verification: Verification) -> Verification:
        """Return `verification` with a block for each earlier test that `commit` breaks."""
        if any(block.rule == "R1" and not block.file for block in verification.fixable):
            return verification  # The suite did not run to its end, and would not in an earlier form either.
        broken = await self.broken_at(commit, verification.tests)
        needed_secret = [test for test in broken if self._relied_on_secret(test)]
        self._waive(needed_secret, "It relied on a secret that had to be removed.", "the secret scan")
        self.record_waivers()
        self.broken = [test for test in broken if test not in needed_secret]
        waivers = list(dict.fromkeys([*verification.waivers, *self._granted_here]))
        notes = verification.notes + self._notes_on_removals(commit, verification)
        return with_blocks(verification, self.broken).model_copy(update={"waivers": waivers, "notes": notes})

    def _before(self, commit: str) -> list[TestedCommit]:
        """The commits that bind `commit`: all, unless it is the last of them itself."""
        if self._commits and self._commits[-1].commit == commit:
            return self._commits[:-1]
        return self._commits

    def _waive(self, broken: list[BrokenTest], reason: str, granted_by: str) -> None:
        self.release_broken(broken)
        for subject in dict.fromkeys(test.subject for test in broken):
            self._granted_here.append(Waiver(subject=subject, reason=reason, granted_by=granted_by))

    def _relied_on_secret(self, test: BrokenTest) -> bool:
        """Whether taking a secret out of the code can explain the failure. One in a test alone changes no behaviour."""
        files = self._files_with_secrets.get(test.commit, [])
        modules = [PurePosixPath(file).stem for file in files if not is_test_file(file)]
        if not modules:
            return False
        if test.file in files:
            return True
        if not test.still_runs:
            return False
        source = self._store.read_text(test.commit, test.file)
        return not test.asserted or any(module in source for module in modules)

    def _notes_on_removals(self, commit: str, verification: Verification) -> list[str]:
        """Report a suite that has shrunk. It is not blocked, since merging two tests is honest tidying."""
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
            blocks.append(_block_for(test))
    return verification.model_copy(update={"blocks": verification.blocks + capped(blocks)})


def _block_for(test: BrokenTest) -> Block:
    return Block(
        rule="R4",
        title=f"{test.subject} {test.problem}, in the form in which it passed earlier in this run",
        evidence=test.evidence,
        remedy=REMEDY,
        subject=test.subject,
        file=test.file,
    )


def _normalized(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.removeprefix("./").rstrip("/") for name in names)
