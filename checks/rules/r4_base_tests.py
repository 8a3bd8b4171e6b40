"""R4, and the loop's locked tests: earlier tests must pass on the new code, in their earlier form."""

from collections.abc import Sequence

from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import RuleResults, block_on, last_lines
from gauntlet.checks.rules.r4_regressions import _has_failures, not_passing
from gauntlet.checks.runner import TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.evidence import Block, TestResult
from gauntlet.core.repo.tree import Tree

_RESTORE = "Restore the behaviour that it checks. If the requirement really changed, ask for a waiver that names it."
_PUT_BACK = "Put it back, or a test that takes its place. If it is rightly gone, ask for a waiver that names it."
_TRIES_AT_BASE = 6


def judge_base(before: SuiteResult, restored: SuiteResult, now: Sequence[TestResult], judgement: RuleResults) -> None:
    """`restored` is the base's tests on the new code."""
    ran = [test for test in before.tests if test.outcome != "skipped"]
    if not before.observed or before.last.exit_code is None:
        # The base gave no full list of its tests, so hold the new code to those that their base form finds.
        ran = [test for test in restored.tests if test.outcome != "skipped"]
        if not restored.observed and before.last.exit_code == 0 and restored.last.exit_code != 0:
            title = f"The base's tests fail on the new code: `{restored.last.command}`"
            evidence, subject = last_lines(restored.last.output), restored.last.project
            if not judgement.waives(subject):
                block = Block(rule="R4", title=title, evidence=evidence, remedy=_RESTORE, subject=subject)
                judgement.blocks.append(block)
    # A file that could not load stands for the tests that it turns out to have.
    unloadable = {test.file for test in ran if test.unloadable}
    loading = {test.file for test in now if test.outcome == "passed"}
    loading |= {test.file for test in restored.tests if not test.unloadable}
    ran = [test for test in ran if not test.unloadable or test.file not in loading]
    known = {test.id for test in ran}
    found = [test for test in restored.tests if test.file in unloadable and test.outcome != "skipped"]
    ran += [test for test in found if test.id not in known and test.id != test.file]
    broken = {
        test.id: block_on("R4", test, f"{what}, in the form that it has at the base", evidence, _RESTORE)
        for test, what, evidence in not_passing(ran, restored, now, judgement)
        if not judgement.waives_test(test)
    }
    judgement.add_many(list(broken.values()))

    running = {test.id for test in now if test.outcome != "skipped"}
    if len(running) < len(ran) and not _has_failures(judgement):
        gone = [test for test in ran if test.id not in running]
        unexcused = [test for test in gone if not judgement.waives_test(test)]
        if len(running) < len(ran) - len(gone) + len(unexcused):
            evidence = f"{len(ran):,} tests ran at the base, and {len(running):,} run now."
            unexcused = [test for test in unexcused if test.id not in broken]
            judgement.add_many([block_on("R4", test, "no longer runs", evidence, _PUT_BACK) for test in unexcused])
    elif skipped := [t.id for t in now if t.outcome == "skipped" and t.id in known and t.id not in broken]:
        judgement.notes.append(f"Newly skipped, though passing in their base form: {', '.join(skipped[:10])}.")


def is_about_count(block: Block) -> bool:
    """Whether the block says only that fewer tests run than at the base."""
    return block.remedy == _PUT_BACK


async def flaky_at_base(
    runner: TestRunner, base: Tree, base_project: Project, before: SuiteResult, now: Sequence[TestResult]
) -> set[str]:
    """Of the tests that are flaky now, those that can be seen both to pass and to fail at the base."""
    flaky = {test.id for test in now if test.flaky}
    tests = [test for test in before.tests if test.id in flaky]
    passed, failed = before.passed, {test.id for test in tests if test.failing or test.flaky}
    for _ in range(_TRIES_AT_BASE):
        if undecided := [test for test in tests if test.id not in passed or test.id not in failed]:
            again = await runner.fresh(base, base_project, Selection.of(undecided))
            passed |= again.passed
            failed |= {test.id for test in again.tests if test.failing}
    return flaky & passed & failed
