"""R4 within a run: a test that passed on an earlier commit must still pass, in the form that it had there.

The commits form a chain. Each test is held by the last commit that had it in that form, so only the files that an
author changed are run again, and nothing is run when no test changed.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from gauntlet.checks.cache import cancel_on_error
from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import MAX_BLOCKS, RuleResults
from gauntlet.checks.rules.r4_base_form import in_earlier_form, run_earlier_form
from gauntlet.checks.rules.r4_regressions import not_passing
from gauntlet.checks.runner import EVERYTHING, TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import TestResult, names_of
from gauntlet.core.repo.tree import Tree
from gauntlet.core.text import clip

MAX_EVIDENCE_CHARACTERS = 4000


@dataclass(frozen=True)
class TestedCommit:
    commit: str
    tests: Sequence[TestResult] | None = None
    """Its results. None has them looked up, or the suite run."""
    waived: frozenset[str] = frozenset()
    """Tests, files and folders that this commit does not hold later ones to."""


class BrokenTest(Record):
    """A test that passed at `commit`, and in that form does not pass on the new code."""

    commit: str
    id: str
    file: str
    subject: str
    """What a waiver should name: the test, or its file if that no longer loads."""
    problem: str
    evidence: str
    asserted: bool
    """It failed on a check of its own, and not because a name that it uses is gone."""
    still_runs: bool
    """The new code has a test of this id, so it was rewritten and not removed."""

    def is_named_by(self, names: Collection[str]) -> bool:
        return is_named(TestResult(id=self.id, file=self.file, outcome="passed"), names)


@dataclass(frozen=True)
class ProjectVersion:
    """One project's part of a tested commit."""

    tree: Tree
    project: Project
    tests: Sequence[TestResult]
    waived: frozenset[str]


def is_named(test: TestResult, names: Collection[str]) -> bool:
    """Whether one of `names` is the test's id, name, file or folder."""
    if not names:
        return False
    folders = [str(folder) for folder in PurePosixPath(test.file).parents[:-1]]
    return any(name in names for name in (*names_of(test), *folders))


def binding_tests(tests: Sequence[TestResult], waived: Collection[str]) -> list[TestResult]:
    """The tests that later commits are held to."""
    passed = [test for test in tests if test.outcome == "passed" and not test.flaky]
    return [test for test in passed if not is_named(test, waived)]


async def find_broken(
    runner: TestRunner, earlier: Sequence[ProjectVersion], current: ProjectVersion
) -> list[BrokenTest]:
    """Oldest first. A test that fails in its present form is left to R1."""
    if not current.tests:
        return []
    successors = [*earlier[1:], current]
    results = await cancel_on_error(
        _broken_since(runner, version, successor, current)
        for version, successor in zip(earlier, successors, strict=True)
    )
    return [test for result in results for test in result]


async def _broken_since(
    runner: TestRunner, version: ProjectVersion, successor: ProjectVersion, current: ProjectVersion
) -> list[BrokenTest]:
    failing_now = {test.id for test in current.tests if test.failing}
    bound = binding_tests(version.tests, version.waived)
    bound = [test for test in bound if failing_now.isdisjoint((test.id, test.file))]
    at_risk = await asyncio.to_thread(_not_kept, bound, version, successor)
    if successor is not current:
        at_risk = await asyncio.to_thread(_not_kept, at_risk, version, current)
    if not at_risk:
        return []

    async def run_on_new_code(selection: Selection) -> list[BrokenTest]:
        outcome = await run_earlier_form(
            runner,
            current.tree,
            current.project,
            version.tree,
            version.project,
            version.tests,
            selection,
            keep_new=version.waived,
        )
        # Some runners take a whole package, whose files can share helpers. Whatever ran is judged.
        judged = {test.id for test in (*at_risk, *outcome.tests)}
        return _broken_in(outcome, [test for test in bound if test.id in judged], version, current)

    files = Selection.of(at_risk).files
    if files != Selection.of(version.tests).files:
        selection = Selection(files=files)
        broken = await run_on_new_code(selection)
        if broken == await _confirmed(runner, broken, version, selection):
            return broken
        # These files fail by themselves on their own code too, so they need the others around them.
    return await _confirmed(runner, await run_on_new_code(EVERYTHING), version, EVERYTHING)


def _not_kept(tests: list[TestResult], version: ProjectVersion, later: ProjectVersion) -> list[TestResult]:
    """Those of `tests` that `later` does not have, unchanged and passing."""
    if not tests:
        return []
    form, restored = in_earlier_form(
        later.tree, later.project, version.tree, version.project, version.tests, keep_new=version.waived
    )
    changed: set[str] = set()
    if form.id != later.tree.id:
        changed.update(form.store.changes(later.tree.commit, form.commit))
    test_files = {test.file for test in (*version.tests, *later.tests)}
    # A fixture, a data file or the command can affect any test.
    if changed - test_files or restored.commands["test"] != later.project.commands["test"]:
        return tests
    # One test file can import another's helpers.
    if modules := [PurePosixPath(path).stem for path in changed if path in version.tree]:
        changed.update(version.tree.mentioning(*modules))
    kept = {test.id for test in binding_tests(later.tests, later.waived)}
    return [test for test in tests if test.file in changed or test.id not in kept]


def _broken_in(
    outcome: SuiteResult, tests: list[TestResult], version: ProjectVersion, current: ProjectVersion
) -> list[BrokenTest]:
    results = {test.id: test for test in outcome.tests}
    running = {test.id for test in current.tests if test.outcome != "skipped"}
    is_red = any(test.failing for test in current.tests)
    broken: list[BrokenTest] = []
    for test, problem, evidence in not_passing(tests, outcome, current.tests, _tolerating_flakes(tests)):
        result = results.get(test.id) or results.get(test.file)
        if result is None and is_red:
            continue  # A crash can keep other tests from running.
        broken.append(
            BrokenTest(
                commit=version.tree.commit,
                id=test.id,
                file=test.file,
                subject=result.id if result else test.id,
                problem=problem,
                evidence=clip(evidence, MAX_EVIDENCE_CHARACTERS) if len(broken) < MAX_BLOCKS else "",
                asserted=result is not None and result.asserted,
                still_runs=test.id in running,
            )
        )
    return broken


async def _confirmed(
    runner: TestRunner, broken: list[BrokenTest], version: ProjectVersion, selection: Selection
) -> list[BrokenTest]:
    """Those that pass when they are run in the same way on their own code. The settings may have changed since."""
    if not broken:
        return []
    control = await runner.suite(version.tree, version.project, selection, edited=selection != EVERYTHING)
    if control.cut_short or not control.observed:
        return broken
    tests = binding_tests(version.tests, ())
    unsound = {test.id for test, _, _ in not_passing(tests, control, (), _tolerating_flakes(tests))}
    return [test for test in broken if test.id not in unsound]


def _tolerating_flakes(tests: Sequence[TestResult]) -> RuleResults:
    """A test that passes on its second try has not been broken. R1 deals with flakiness in its present form."""
    judgement = RuleResults(())
    judgement.flaky_at_base = {test.id for test in tests}
    return judgement
