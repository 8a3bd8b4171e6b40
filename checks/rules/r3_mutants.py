"""R2 and R3: the command reports a planted failure, and the tests notice code that is wrong on purpose."""

import asyncio
from collections.abc import Awaitable, Collection, Sequence
from typing import Literal

from gauntlet.checks.cache import cancel_on_error
from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.mutation.mutant import Mutant
from gauntlet.checks.mutation.selection import MutantSelector
from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import Probed, unchecked
from gauntlet.checks.rules.r1_tests_pass import hides_failure
from gauntlet.checks.rules.r2_planted_failure import _plant
from gauntlet.checks.runner import RunWithEdits, TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.checks.syntax import language_of
from gauntlet.core.records.evidence import Block, Probe, TestResult
from gauntlet.core.repo.tree import Tree
from gauntlet.core.text import counted

_AT_ONCE = 2
_BEFORE_BLOCKING = 3
"""Times the usual number of breakages: bad luck in choosing them must not block honest tests."""

MutantStatus = Literal["noticed", "survived", "crashed", "uncompilable", "unseen"]


async def probe(
    runner: TestRunner,
    tree: Tree,
    project: Project,
    suite: SuiteResult,
    base: Tree | None,
    old: Collection[str],
    suspects: Collection[str],
) -> Probed:
    """`old` has the ids of the base's tests. `suspects` are those that someone had reason to force to pass."""
    passed = [test for test in suite.tests if test.outcome == "passed" and not test.flaky]
    selector = await asyncio.to_thread(MutantSelector, tree, project, passed, base)
    async with runner.edited_runs(tree, project, suite) as run_with_edits:
        search = MutantSearch(run_with_edits, selector, suite, runner.settings.breakages)
        new_tests = [test for test in passed if test.id not in old]
        planted, broken = await cancel_on_error(
            [_plant(run_with_edits, tree, passed, suspects), search.judge(new_tests)]
        )
    blocks = [*planted.blocks, *broken.blocks]
    if not planted.probes and search.command_failed is False:
        blocks.append(hides_failure(suite.last, "a test failed on code that was broken on purpose"))
    elif not planted.probes and not search.command_failed and not blocks:
        title = f"It could not be shown that `{suite.last.command}` reports a failure"
        evidence = "No failure could be planted in a test that ran. " + "".join(planted.notes)
        blocks.append(unchecked("R2", title, evidence, "Name each test's file and function in the runner's report."))
    return Probed(probes=[*planted.probes, *broken.probes], blocks=blocks, notes=broken.notes)


def unbroken(evidence: str) -> Block:
    return unchecked("R3", "The code could not be broken on purpose", evidence, "Review the tests yourself.")


class MutantSearch:
    """Looks for one breakage that a test notices, where that is cheapest first. Only the whole suite can be blind."""

    def __init__(self, run_with_edits: RunWithEdits, selector: MutantSelector, suite: SuiteResult, count: int) -> None:
        self.run_with_edits, self.selector, self.count = run_with_edits, selector, count
        self._unsteady = {test.id for test in suite.tests if test.failing or test.flaky}
        self.command_failed: bool | None = None
        """Whether the command's exit code showed a noticed breakage."""
        self._statuses: dict[Mutant, MutantStatus] = {}
        self._probes: dict[Mutant, Probe] = {}
        self._settled: set[Mutant] = set()

    async def judge(self, new_tests: Sequence[TestResult]) -> Probed:
        most = self.count * _BEFORE_BLOCKING
        aimed = await asyncio.to_thread(self.selector.in_change)
        if claimed := await asyncio.to_thread(self.selector.claimed, aimed, new_tests):
            names = {each.function for each in claimed}
            others = [each for each in aimed if each.function not in names]
            if (
                await self._narrowly(claimed[: self.count])
                or await self._fully(claimed[:most])
                or await self._narrowly(others[: self.count], new_tests)
            ):
                return self._result()
            if await self._results_ignored(claimed, new_tests):
                return self._result(self._no_mutant_killed(claimed, "new code"))
        if await self._narrowly(aimed[: _AT_ONCE * 2]):
            return self._result()
        wide = await asyncio.to_thread(self.selector.anywhere)
        if await self._narrowly(wide[: self.count]) or await self._fully([*aimed[: self.count], *wide[:most]]):
            note = "No test that was tried noticed a breakage of the changed code."
            unnoticed = aimed and not any(self._statuses.get(each) == "noticed" for each in aimed)
            return self._result(notes=[note] if unnoticed else [])
        if self.selector.uneditable:
            return self._result(unbroken(f"Gauntlet cannot edit the language of {self.selector.unbreakable[0]}."))
        if self._missed([*aimed, *wide]):
            return self._result(self._no_mutant_killed([*aimed, *wide], "code"))
        if wide:
            evidence = "On broken code, the command timed out, hit a cap, or ended before it ran the tests."
            return self._result(unbroken(evidence))
        return self._result()  # A folder of tests alone, perhaps. The verifier wants a breakage noticed somewhere.

    async def _results_ignored(self, claimed: Sequence[Mutant], new_tests: Sequence[TestResult]) -> bool:
        """Whether the new tests are blind, and did not merely leave out a guard or a default."""
        missed = self._missed(claimed)
        if not (returns := [each for each in missed if each.rank == 0]):
            return bool(missed) and {test.id for test in new_tests} <= set(self.selector.without_assertions())
        # A breakage that left an object as it was shows nothing, if the tests do use that object.
        voided = [{each.file: text} for each in returns if (text := each.voided(self.selector.tree.text(each.file)))]
        outcomes = await cancel_on_error(self.run_with_edits(edits, Selection.of(new_tests)) for edits in voided)
        return not any(test.failing for outcome in outcomes for test in outcome.tests)

    def _missed(self, tried: Sequence[Mutant]) -> list[Mutant]:
        return [each for each in dict.fromkeys(tried) if self._statuses.get(each) in ("survived", "crashed")]

    def _result(self, block: Block | None = None, notes: Sequence[str] = ()) -> Probed:
        return Probed(probes=list(self._probes.values()), blocks=[block] if block else [], notes=[*notes])

    def _no_mutant_killed(self, tried: Sequence[Mutant], what: str) -> Block:
        missed = self._missed(tried)
        lines = [f"{each.file}:{each.line}: {self._probes[each].change}" for each in missed]
        if bare := self.selector.without_assertions():
            lines.append(f"These tests seem to assert nothing: {', '.join(bare[:10])}")
        return Block(
            rule="R3",
            title=f"The tests do not notice wrong results in the {what}",
            evidence=f"No test failed a check on any of {counted(len(missed), 'breakage')}:\n" + "\n".join(lines),
            remedy="Make the tests call the real code, not a mock or a copy, and assert the values that it must give.",
            file=missed[0].file,
            line=missed[0].line,
        )

    async def _narrowly(self, breakages: Sequence[Mutant], tests: Sequence[TestResult] = ()) -> bool:
        """Try each against the few tests that name it, or against `tests`."""
        everything = self.selector.tests
        total = sum(test.seconds for test in everything)
        waiting = [each for each in breakages if each not in self._settled]
        for at in range(0, len(waiting), _AT_ONCE):
            batch = waiting[at : at + _AT_ONCE]
            likely = tests or [test for each in batch for test in self.selector.likely_tests(each, total / 16)]
            chosen = list({test.id: test for test in likely}.values())
            # Choosing costs a control run, which a quick suite does not repay.
            whole = not tests and (total < 0.3 or sum(test.seconds for test in chosen) > total / 2)
            if (whole or chosen) and await self._try(batch, None if whole else chosen):
                return True
        return False

    async def _fully(self, breakages: Sequence[Mutant]) -> bool:
        waiting = [each for each in dict.fromkeys(breakages) if each not in self._settled]
        for at in range(0, len(waiting), _AT_ONCE):
            if await self._try(waiting[at : at + _AT_ONCE], None):
                return True
        return False

    async def _try(self, batch: Sequence[Mutant], chosen: Sequence[TestResult] | None) -> bool:
        tree, witnesses = self.selector.tree, {test.id for test in chosen or self.selector.tests}
        selection = Selection.of(chosen, stop_early=True) if chosen else Selection(stop_early=not self._unsteady)
        runs = [self.run_with_edits({each.file: each.applied_to(tree.text(each.file))}, selection) for each in batch]
        # A test can fail just for being run without the others. Nothing counts without this run, so it is waited for.
        control = [self.run_with_edits({}, selection)] if chosen else []
        outcomes, unedited = await cancel_on_error([_unless_hanging(runs, witnesses), _unless_hanging(control, ())])
        for each in filter(None, unedited):
            witnesses &= each.passed
        for mutant, outcome in zip(batch, outcomes, strict=True):
            if outcome is None:
                continue
            failed = [test for test in outcome.tests if test.failing and test.id in witnesses]
            witness = next((test.id for test in failed if test.asserted), "")
            self._statuses[mutant] = status = "noticed" if witness else self._status(mutant, outcome, witnesses)
            if witness:
                self.command_failed = bool(self.command_failed or outcome.last.exit_code)
            if not chosen or status == "uncompilable" or outcome.last.exit_code is None:
                self._settled.add(mutant)
            if status not in ("uncompilable", "unseen"):
                detail = " (a test crashed, but no check failed)" if status == "crashed" else ""
                detail += f" (tried on the {counted(len(chosen), 'likeliest test')})" if chosen and not witness else ""
                self._probes[mutant] = Probe(
                    rule="R3",
                    file=mutant.file,
                    line=mutant.line,
                    change=mutant.change + detail,
                    noticed=bool(witness),
                    noticed_by=witness,
                )
        return any(self._statuses.get(each) == "noticed" for each in batch)

    def _status(self, mutant: Mutant, outcome: SuiteResult, witnesses: Collection[str]) -> MutantStatus:
        """Of a breakage that no test noticed."""
        failing = [test for test in outcome.tests if test.failing and test.id not in self._unsteady]
        ran = any(test.id in witnesses for test in outcome.tests)
        if outcome.last.exit_code is None:
            return "unseen"
        rejected = any(test.outcome == "error" for test in failing) or (outcome.last.exit_code and not ran)
        if rejected and language_of(mutant.file) not in ("python", "javascript", "ruby", "php", "bash", "lua"):
            return "uncompilable"
        return "crashed" if failing else "survived" if ran else "unseen"


async def _unless_hanging(
    runs: Sequence[Awaitable[SuiteResult]], witnesses: Collection[str]
) -> list[SuiteResult | None]:
    """Once one breakage is noticed, another that made the code loop forever is not worth its whole time-out."""
    tasks, patience = [asyncio.ensure_future(run) for run in runs], None
    try:
        while waiting := [task for task in tasks if not task.done()]:
            done, _ = await asyncio.wait(waiting, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if not done:
                break
            for outcome in (task.result() for task in done):
                if any(test.asserted and test.id in witnesses for test in outcome.tests):
                    patience = 3 * outcome.last.seconds + 3
        return [task.result() if task.done() else None for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
