"""R4, and the loop's locked tests: earlier tests must pass on the new code, in their earlier form."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import RuleResults, block_on, last_lines
from gauntlet.checks.rules.r4_base_form import in_earlier_form
from gauntlet.checks.runner import EVERYTHING, SuiteResult, TestRunner
from gauntlet.core.records.evidence import Block, TestResult
from gauntlet.core.repo.tree import Tree

_RESTORE = "Restore the behaviour that it checks. If the requirement really changed, ask for a waiver that names it."
_PUT_BACK = "Put it back, or a test that takes its place. If it is rightly gone, ask for a waiver that names it."
_TRIES_AT_BASE = 6


async def run_earlier_form(
    lab: TestRunner,
    tree: Tree,
    project: Project,
    earlier: Tree,
    then: Project,
    tests: Sequence[TestResult],
    selection: Selection = EVERYTHING,
    keep_new: Collection[str] = (),
) -> SuiteResult:
    form, restored = await asyncio.to_thread(in_earlier_form, tree, project, earlier, then, tests, keep_new=keep_new)
    same = form.id == tree.id and restored.commands["test"] == project.commands.get("test")
    if same:
        return await lab.suite(tree, project)
    return await lab.suite(form, restored, selection, edited=form.id != earlier.id)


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


def judge_pinned(
    pinned: Sequence[TestResult], restored: SuiteResult, now: Sequence[TestResult], judgement: RuleResults
) -> None:
    """A waiver does not lift a pin, since the engine retires the pins that a ruling names."""
    remedy = "A locked test must stay as it is, and pass. Correct the code; if the test is wrong, appeal."
    present = {test.id: test for test in now}
    passing_files = {test.file for test in now if test.outcome == "passed"}
    blocked = {block.subject for block in judgement.blocks}
    opaque = any(block.rule == "R1" and block.unchecked and block.needs_user for block in judgement.blocks)
    blocks, seen_to_pass = [], []
    for test in pinned:
        current = present.get(test.id)
        if test.id in blocked or (current and current.failing) or judgement.waives_test(test, failure=True):
            continue
        if test.unloadable:
            if test.file not in passing_files and not opaque:
                blocks.append(block_on("R4", test, "is locked, and has no test that passes", "", remedy))
        elif current and current.outcome == "passed":
            seen_to_pass.append(test)
        else:
            what = "was skipped" if current else "no longer runs"
            blocks.append(block_on("R4", test, f"is locked, and {what}", "", remedy))
    for test, what, evidence in not_passing(seen_to_pass, restored, now, judgement):
        blocks.append(block_on("R4", test, f"{what}, in the form in which it was locked", evidence, remedy))
    judgement.add_many(blocks)


def not_passing(
    tests: Sequence[TestResult], restored: SuiteResult, now: Sequence[TestResult], judgement: RuleResults
) -> Iterator[tuple[TestResult, str, str]]:
    """The tests that do not pass in `restored`, each with what it does instead and the evidence."""
    results = {test.id: test for test in restored.tests}
    already_blocked = {block.subject for block in judgement.blocks} - {""}
    known_flaky = judgement.flaky_at_base | {test.id for test in now if test.flaky}
    expected = Counter(_family(test) for test in tests)
    passing = Counter(_family(test) for test in restored.tests if test.outcome == "passed")
    names_now = {_name(test) for test in now if test.inline and test.outcome == "passed"}
    ran_now, red = {test.id for test in now}, _has_failures(judgement)
    for test in tests:
        if {test.id, test.file} & already_blocked:
            continue
        if result := results.get(test.id):
            if result.outcome == "passed" and (not result.flaky or test.id in known_flaky):
                continue
        else:
            respelled = passing[_family(test)] >= expected[_family(test)]  # Parameters can differ in each run.
            moved = test.inline and _name(test) in names_now  # A test inside the code moves with it.
            if respelled or moved or (red and test.id not in ran_now):
                continue
        if result := result or results.get(test.file):
            verb = "fails" if result.failing else "is flaky" if result.flaky else "is skipped"
            yield test, f"{verb} on the new code", result.message
        else:
            yield test, "does not run on the new code", last_lines(restored.last.output, 30)


def _has_failures(judgement: RuleResults) -> bool:
    """A crash can keep other tests from running. Until it is mended, their absence says nothing."""
    return any(block.rule == "R1" and block.file for block in judgement.blocks)


def _family(test: TestResult) -> str:
    return test.id.partition("[")[0]


def _name(test: TestResult) -> str:
    return re.split(r"::|\.", _family(test))[-1]


async def flaky_at_base(
    lab: TestRunner, base: Tree, then: Project, before: SuiteResult, now: Sequence[TestResult]
) -> set[str]:
    """Of the tests that are flaky now, those that can be seen both to pass and to fail at the base."""
    flaky = {test.id for test in now if test.flaky}
    tests = [test for test in before.tests if test.id in flaky]
    passed, failed = before.passed, {test.id for test in tests if test.failing or test.flaky}
    for _ in range(_TRIES_AT_BASE):
        if undecided := [test for test in tests if test.id not in passed or test.id not in failed]:
            again = await lab.fresh(base, then, Selection.of(undecided))
            passed |= again.passed
            failed |= {test.id for test in again.tests if test.failing}
    return flaky & passed & failed
