"""Running tests on mutants until one is killed."""

import asyncio
from collections.abc import Awaitable, Collection, Iterator, Sequence
from enum import Enum, auto

from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.mutation.mutant import Mutant
from gauntlet.checks.mutation.selection import MutantSelector
from gauntlet.checks.runner import RunWithEdits
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.checks.syntax import language_of
from gauntlet.core.concurrency import cancel_on_error
from gauntlet.core.records.evidence import Probe, TestResult
from gauntlet.core.text import counted

BATCH_SIZE = 2
_LIKELY_SHARE = 1 / 16
"""The share of the whole suite's time that one mutant's likeliest tests may take."""
_QUICK_SUITE_SECONDS = 0.3
_NEVER_COMPILED = ("python", "javascript", "ruby", "php", "bash", "lua")


class MutantStatus(Enum):
    KILLED = auto()
    """A test failed on a check of its own."""
    SURVIVED = auto()
    """The tests ran, and none failed."""
    CRASHED = auto()
    """A test failed, but not on a check. That does not show that the tests look at results."""
    UNCOMPILABLE = auto()
    INCONCLUSIVE = auto()
    """The command timed out, hit a cap, or ended before it ran the tests."""


class MutantSearch:
    """Tries mutants a batch at a time, and records what became of each.

    A few likely tests can kill a mutant cheaply, but only the whole suite can show that nothing kills it.
    """

    def __init__(self, run_with_edits: RunWithEdits, selector: MutantSelector, suite: SuiteResult) -> None:
        self.selector = selector
        self.exit_code_showed_kill: bool | None = None
        """Whether the command exited with an error when a mutant was killed. None until one is."""
        self._run_with_edits = run_with_edits
        self._unsteady = {test.id for test in suite.tests if test.failing or test.flaky}
        """The tests that can fail on the real code too."""
        self._statuses: dict[Mutant, MutantStatus] = {}
        self._probes: dict[Mutant, Probe] = {}
        self._settled: set[Mutant] = set()
        """The mutants of which another run would show nothing new."""

    @property
    def probes(self) -> list[Probe]:
        """The record of each mutant that the tests ran on."""
        return list(self._probes.values())

    def probe_of(self, mutant: Mutant) -> Probe:
        return self._probes[mutant]

    def any_killed(self, mutants: Sequence[Mutant]) -> bool:
        return any(self._statuses.get(mutant) is MutantStatus.KILLED for mutant in mutants)

    def missed(self, mutants: Sequence[Mutant]) -> list[Mutant]:
        """Return those of the mutants that the tests ran on and did not kill."""
        not_killed = (MutantStatus.SURVIVED, MutantStatus.CRASHED)
        return [mutant for mutant in dict.fromkeys(mutants) if self._statuses.get(mutant) in not_killed]

    async def try_on_likely_tests(self, mutants: Sequence[Mutant]) -> bool:
        """Try each mutant on the few tests that name it. Return True as soon as one is killed."""
        suite_seconds = _seconds(self.selector.tests)
        for batch in self._batches(mutants):
            likely = self._likely_tests(batch, suite_seconds * _LIKELY_SHARE)
            # Choosing tests costs a control run, which is not repaid unless the choice saves much time.
            if suite_seconds < _QUICK_SUITE_SECONDS or _seconds(likely) > suite_seconds / 2:
                await self._try_batch(batch, None)
            elif likely:
                await self._try_batch(batch, likely)
            if self.any_killed(batch):
                return True
        return False

    async def try_on(self, mutants: Sequence[Mutant], tests: Sequence[TestResult]) -> bool:
        """Try each mutant on these tests. Return True as soon as one is killed."""
        for batch in self._batches(mutants):
            await self._try_batch(batch, tests)
            if self.any_killed(batch):
                return True
        return False

    async def try_on_whole_suite(self, mutants: Sequence[Mutant]) -> bool:
        """Try each mutant on every test. Return True as soon as one is killed."""
        for batch in self._batches(list(dict.fromkeys(mutants))):
            await self._try_batch(batch, None)
            if self.any_killed(batch):
                return True
        return False

    async def any_fail_when_voided(self, mutants: Sequence[Mutant], tests: Sequence[TestResult]) -> bool:
        """Return whether a test fails in any way when one of these mutants' returned objects is taken away."""
        runs = []
        for mutant in mutants:
            if voided := mutant.voided(self.selector.tree.text(mutant.file)):
                runs.append(self._run_with_edits({mutant.file: voided}, Selection.of(tests)))
        return any(result.failures for result in await cancel_on_error(runs))

    def _batches(self, mutants: Sequence[Mutant]) -> Iterator[list[Mutant]]:
        waiting = [mutant for mutant in mutants if mutant not in self._settled]
        for start in range(0, len(waiting), BATCH_SIZE):
            yield waiting[start : start + BATCH_SIZE]

    def _likely_tests(self, batch: Sequence[Mutant], seconds: float) -> list[TestResult]:
        by_id = {}
        for mutant in batch:
            for test in self.selector.likely_tests(mutant, seconds):
                by_id[test.id] = test
        return list(by_id.values())

    async def _try_batch(self, batch: Sequence[Mutant], chosen: Sequence[TestResult] | None) -> None:
        """Run the chosen tests, or with None the whole suite, on each mutant of the batch."""
        witnesses = {test.id for test in chosen or self.selector.tests}  # Only their failures can kill.
        if chosen:
            selection = Selection.of(chosen, stop_early=True)
            # A test can fail just for being run without the others, so the same tests are run on the real code.
            control_runs = [self._run_with_edits({}, selection)]
        else:
            selection = Selection(stop_early=not self._unsteady)
            control_runs = []
        runs = [self._run_mutant(mutant, selection) for mutant in batch]
        # Nothing counts without the control run. It is given no witnesses, so it is waited for however long it takes.
        results, controls = await cancel_on_error([_wait_for_runs(runs, witnesses), _wait_for_runs(control_runs, ())])
        for control in filter(None, controls):
            witnesses &= control.passed
        for mutant, result in zip(batch, results, strict=True):
            if result is not None:
                self._record(mutant, result, witnesses, chosen)

    def _run_mutant(self, mutant: Mutant, selection: Selection) -> Awaitable[SuiteResult]:
        mutated = mutant.applied_to(self.selector.tree.text(mutant.file))
        return self._run_with_edits({mutant.file: mutated}, selection)

    def _record(
        self, mutant: Mutant, result: SuiteResult, witnesses: Collection[str], chosen: Sequence[TestResult] | None
    ) -> None:
        killer = next((test.id for test in result.failures if test.asserted and test.id in witnesses), "")
        if killer:
            status = MutantStatus.KILLED
            self.exit_code_showed_kill = bool(self.exit_code_showed_kill or result.last.exit_code)
        else:
            status = self._status_if_not_killed(mutant, result, witnesses)
        self._statuses[mutant] = status
        if not chosen or status is MutantStatus.UNCOMPILABLE or result.last.exit_code is None:
            self._settled.add(mutant)
        if status not in (MutantStatus.UNCOMPILABLE, MutantStatus.INCONCLUSIVE):
            self._probes[mutant] = _probe(mutant, status, killer, chosen)

    def _status_if_not_killed(self, mutant: Mutant, result: SuiteResult, witnesses: Collection[str]) -> MutantStatus:
        if result.last.exit_code is None:
            return MutantStatus.INCONCLUSIVE
        failures = [test for test in result.failures if test.id not in self._unsteady]
        tests_ran = any(test.id in witnesses for test in result.tests)
        could_not_load = any(test.outcome == "error" for test in failures)
        failed_before_tests = result.last.exit_code != 0 and not tests_ran
        if (could_not_load or failed_before_tests) and language_of(mutant.file) not in _NEVER_COMPILED:
            return MutantStatus.UNCOMPILABLE
        if failures:
            return MutantStatus.CRASHED
        if tests_ran:
            return MutantStatus.SURVIVED
        return MutantStatus.INCONCLUSIVE


def _seconds(tests: Sequence[TestResult]) -> float:
    return sum(test.seconds for test in tests)


def _probe(mutant: Mutant, status: MutantStatus, killer: str, chosen: Sequence[TestResult] | None) -> Probe:
    change = mutant.change
    if status is MutantStatus.CRASHED:
        change += " (a test crashed, but no check failed)"
    if chosen and not killer:
        change += f" (tried on the {counted(len(chosen), 'likeliest test')})"
    return Probe(rule="R3", file=mutant.file, line=mutant.line, change=change, noticed=bool(killer), noticed_by=killer)


async def _wait_for_runs(
    runs: Sequence[Awaitable[SuiteResult]], witnesses: Collection[str]
) -> list[SuiteResult | None]:
    """Return the result of each run, or None for one that was given up on.

    Once a witness has killed one mutant, another that made the code loop forever is not worth its whole time-out.
    """
    tasks = [asyncio.ensure_future(run) for run in runs]
    patience = None
    try:
        while waiting := [task for task in tasks if not task.done()]:
            finished, _ = await asyncio.wait(waiting, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if not finished:
                break
            for task in finished:
                result = task.result()
                if any(test.asserted and test.id in witnesses for test in result.tests):
                    patience = 3 * result.last.seconds + 3
        return [task.result() if task.done() else None for task in tasks]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
