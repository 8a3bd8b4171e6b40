"""R1: a real test was seen to pass, and none failed.

The run of the tests can show other rules to be broken as well: R2 if the command hides a failure, and R5 if it could
not finish. Those blocks are made here, where the run is read.
"""

import re
from pathlib import PurePosixPath

from gauntlet.checks.evidence import Evidence, Submission
from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import block_on, capped, last_lines, unchecked
from gauntlet.checks.rules.diagnosis import could_not_finish, setup_failed, with_likely_cause
from gauntlet.checks.rules.r2_planted_failure import hides_failure
from gauntlet.checks.rules.result import RuleResult, WaiverLookup
from gauntlet.checks.runner import EVERYTHING, TestRunner
from gauntlet.core.records.evidence import Block, CommandRun, TestResult
from gauntlet.core.repo.tree import Tree

# Looking for a cause outside the tree is slow, so only the first few get it.
_FAILURES_CHECKED_FOR_SANDBOX = 100
_BLOCKS_DIAGNOSED = 5
_MISSING_MODULE = re.compile(r"No module named '(\w+)'")
_NONSENSE = ")( not a test\n"


async def judge(submission: Submission, evidence: Evidence, runner: TestRunner) -> RuleResult:
    tree = submission.tree
    project = evidence.project
    untested = no_tests(tree, project)
    if evidence.suite.commands:
        result = await _judge_run(submission, evidence, runner)
    else:
        result = RuleResult(blocks=[untested])
    if result.blocks != [untested]:
        return result

    # A project may go without tests for as long as its code does not change, or with a waiver.
    waivers = WaiverLookup(submission.waivers)
    if not _has_changed_code(submission, project) or waivers.waives_project(tree, project):
        return RuleResult(waivers=waivers.used)
    return result


def no_tests(tree: Tree, project: Project) -> Block:
    """Return the block for a project that has no tests, or none that a known command runs."""
    if "test" not in project.commands and (files := _test_files(tree, project)):
        title = f"No test command was found{project.where}"
        evidence = f"Nothing is known to run {files[0]}."
        remedy = "Add a `test` target to a Makefile, or name the command with --test-command."
    else:
        title = f"The project{project.where} has no tests"
        evidence = "No test was found. A build or a lint that passes does not show that the code works."
        remedy = "Add tests that check the code's results, and a test command that runs them."
    return Block(rule="R1", title=title, evidence=evidence, remedy=remedy, subject=project.folder, unchecked=True)


async def _judge_run(submission: Submission, evidence: Evidence, runner: TestRunner) -> RuleResult:
    tree = submission.tree
    run = evidence.suite.last
    if run.kind == "setup":
        block = await with_likely_cause(setup_failed(run, evidence.project), run, runner, tree)
        return RuleResult(blocks=[block])

    waivers = WaiverLookup(submission.waivers)
    blocks = _failing_tests(evidence, waivers, runner)
    notes = []
    for test in evidence.suite.tests:
        if not test.flaky:
            continue
        if test.id in evidence.flaky_at_base or waivers.waives_test(test):
            notes.append(f"{test.id} is flaky: it failed, then passed on the same tree.")
        else:
            blocks.append(_failed(test))

    if unfinished := could_not_finish(run, evidence.project):
        blocks.insert(0, unfinished)
    elif about_command := await _judge_command(tree, evidence, runner):
        blocks.append(about_command)
    elif not (blocks or evidence.suite.passed):  # Every test failed, and each failure was waived.
        blocks.append(Block(rule="R1", title="No test passed", remedy="Make at least one test pass."))

    for index, block in enumerate(blocks[:_BLOCKS_DIAGNOSED]):
        blocks[index] = await with_likely_cause(block, run, runner, tree)
    return RuleResult(blocks=capped(blocks), notes=notes, waivers=waivers.used)


def _failing_tests(evidence: Evidence, waivers: WaiverLookup, runner: TestRunner) -> list[Block]:
    """Return a block for each failing test that no waiver excuses. None excuses what the sandbox caused."""
    blocks = []
    for index, test in enumerate(evidence.suite.failures):
        caused_by_sandbox = index < _FAILURES_CHECKED_FOR_SANDBOX and runner.sandbox.likely_cause(test.message)
        if caused_by_sandbox or not waivers.waives_test(test, failure=True):
            blocks.append(_failed(test))
    return blocks


async def _judge_command(tree: Tree, evidence: Evidence, runner: TestRunner) -> Block | None:
    """Return a block if the command ran no test, or if its exit code disagrees with the tests' results."""
    suite = evidence.suite
    run = suite.last
    if suite.failures:
        if run.exit_code == 0:
            return hides_failure(run, f"{suite.failures[0].id} failed")
        return None
    if not suite.passed:
        return await _nothing_ran(tree, evidence, runner)
    if run.exit_code:
        return _exited(run)
    return None


async def _nothing_ran(tree: Tree, evidence: Evidence, runner: TestRunner) -> Block:
    """Return the block for a run in which no test was seen to pass or to fail."""
    project = evidence.project
    suite = evidence.suite
    run = suite.last
    files = _test_files(tree, project)
    if suite.observed:
        if suite.tests:
            return _not_run(f"Every test that `{run.command}` found was skipped", run)
        if files:
            return _not_run(f"`{run.command}` ran no test", run)
        return no_tests(tree, project)
    if run.exit_code:
        return _exited(run)
    if not files and run.source != "settings":
        return no_tests(tree, project)
    if files:
        # With no test to be seen, the only failure that can be planted is a test file that cannot be read.
        async with runner.edited_runs(tree, project, suite) as run_with_edits:
            with_nonsense = await run_with_edits(dict.fromkeys(files, _NONSENSE), EVERYTHING)
        if with_nonsense.last.exit_code == 0:
            return hides_failure(run, "every test file had been replaced with nonsense")
    return _not_observed(run)


def _test_files(tree: Tree, project: Project) -> list[str]:
    return [path for path in tree.files if project.is_test(path) and PurePosixPath(path).stem != "__init__"]


def _has_changed_code(submission: Submission, project: Project) -> bool:
    base_files = submission.base_tree.files if submission.base_tree else {}
    return any(base_files.get(path) != blob and project.is_source(path) for path, blob in submission.tree.files.items())


def _failed(test: TestResult) -> Block:
    if test.flaky:
        remedy = "Remove what makes it depend on time, chance or an earlier run, or waive it."
        return block_on("R1", test, "is flaky: it failed, then passed on the same tree", test.message, remedy)
    problem = "could not be loaded or set up" if test.outcome == "error" else "failed"
    remedy = "Correct the code so that this test passes. Do not delete, skip or loosen it."
    if missing := _MISSING_MODULE.search(test.message):
        remedy = f"If {missing[1]} is a package to install, list it in the `test` extra or group. Otherwise: {remedy}"
    return block_on("R1", test, problem, test.message, remedy)


def _exited(run: CommandRun) -> Block:
    title = f"`{run.command}` exited with {run.exit_code}"
    return Block(rule="R1", title=title, evidence=last_lines(run.output), remedy="Correct what the output reports.")


def _not_run(title: str, run: CommandRun) -> Block:
    remedy = "Make the command find the tests and run them."
    return Block(rule="R1", title=title, evidence=last_lines(run.output), remedy=remedy)


def _not_observed(run: CommandRun) -> Block:
    title = f"`{run.command}` passed, but its tests could not be seen"
    remedy = (
        "Gauntlet does not observe this runner. If it can write JUnit XML, have the command do so,"
        " and name that file in the setting verify.junit_file."
    )
    return unchecked("R1", title, last_lines(run.output, 20), remedy)
