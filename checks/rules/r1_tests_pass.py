"""R1: a real test was seen to pass, and none failed."""

import re
from pathlib import PurePosixPath

from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import RuleResults, block_on, last_lines, unchecked
from gauntlet.checks.rules.diagnosis import could_not_finish, explained, setup_failed
from gauntlet.checks.runner import EVERYTHING, TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.evidence import Block, CommandRun, TestResult
from gauntlet.core.repo.tree import Tree


def no_tests(tree: Tree, project: Project) -> Block:
    title = f"The project{project.where} has no tests"
    evidence = "No test was found. A build or a lint that passes does not show that the code works."
    remedy = "Add tests that check the code's results, and a test command that runs them."
    if "test" not in project.commands and (files := _test_files(tree, project)):
        title, evidence = f"No test command was found{project.where}", f"Nothing is known to run {files[0]}."
        remedy = "Add a `test` target to a Makefile, or name the command with --test-command."
    return Block(rule="R1", title=title, evidence=evidence, remedy=remedy, subject=project.folder, unchecked=True)


def _test_files(tree: Tree, project: Project) -> list[str]:
    return [path for path in tree.files if project.is_test(path) and PurePosixPath(path).stem != "__init__"]


async def judge_run(
    runner: TestRunner, tree: Tree, project: Project, suite: SuiteResult, judgement: RuleResults
) -> None:
    run = suite.last
    if run.kind == "setup":
        judgement.blocks.append(await explained(setup_failed(run, project), run, runner, tree))
        return
    failing = [test for test in suite.tests if test.failing]
    blocks = []
    for number, test in enumerate(failing):
        # No waiver excuses what the sandbox caused.
        if (number < 100 and runner.sandbox.likely_cause(test.message)) or not judgement.waives_test(
            test, failure=True
        ):
            blocks.append(_failed(test))
    for test in suite.tests:
        if test.flaky and (test.id in judgement.flaky_at_base or judgement.waives_test(test)):
            judgement.notes.append(f"{test.id} is flaky: it failed, then passed on the same tree.")
        elif test.flaky:
            blocks.append(_failed(test))
    if unfinished := could_not_finish(run, project):
        blocks.insert(0, unfinished)
    elif failing and run.exit_code == 0:
        blocks.append(hides_failure(run, f"{failing[0].id} failed"))
    elif not (failing or suite.passed):
        blocks.append(await _nothing_passed(runner, tree, project, suite))
    elif run.exit_code and not failing:
        blocks.append(_exited(run))
    elif not (blocks or suite.passed):
        blocks.append(Block(rule="R1", title="No test passed", remedy="Make at least one test pass."))
    blocks[:5] = [await explained(block, run, runner, tree) for block in blocks[:5]]
    judgement.add_many(blocks)


def _failed(test: TestResult) -> Block:
    what = "could not be loaded or set up" if test.outcome == "error" else "failed"
    remedy = "Correct the code so that this test passes. Do not delete, skip or loosen it."
    if test.flaky:
        what = "is flaky: it failed, then passed on the same tree"
        remedy = "Remove what makes it depend on time, chance or an earlier run, or waive it."
    elif absent := re.search(r"No module named '(\w+)'", test.message):
        remedy = f"If {absent[1]} is a package to install, list it in the `test` extra or group. Otherwise: {remedy}"
    return block_on("R1", test, what, test.message, remedy)


def _exited(run: CommandRun) -> Block:
    title = f"`{run.command}` exited with {run.exit_code}"
    return Block(rule="R1", title=title, evidence=last_lines(run.output), remedy="Correct what the output reports.")


def hides_failure(run: CommandRun, although: str) -> Block:
    return Block(
        rule="R2",
        title=f"`{run.command}` cannot report a failure",
        evidence=f"It exited with 0 although {although}.",
        remedy="Make the command run the tests and pass on their exit code: no `|| true`, pipe or hook in between.",
    )


async def _nothing_passed(runner: TestRunner, tree: Tree, project: Project, suite: SuiteResult) -> Block:
    run, files = suite.last, _test_files(tree, project)
    if suite.observed:
        if not suite.tests and not files:
            return no_tests(tree, project)
        title = f"Every test that `{run.command}` found was skipped" if suite.tests else f"`{run.command}` ran no test"
        remedy = "Make the command find the tests and run them."
        return Block(rule="R1", title=title, evidence=last_lines(run.output), remedy=remedy)
    if run.exit_code:
        return _exited(run)
    if not files and run.source != "settings":
        return no_tests(tree, project)
    if files:
        # With no test to be seen, all that can be planted is a test file that cannot be read.
        async with runner.edited_runs(tree, project, suite) as run_with_edits:
            ruined = await run_with_edits(dict.fromkeys(files, ")( not a test\n"), EVERYTHING)
        if ruined.last.exit_code == 0:
            return hides_failure(run, "every test file had been replaced with nonsense")
    remedy = "Gauntlet does not observe this runner. If it can write JUnit XML, have the command do so,"
    remedy += " and name that file in the setting verify.junit_file."
    title = f"`{run.command}` passed, but its tests could not be seen"
    return unchecked("R1", title, last_lines(run.output, 20), remedy)
