"""R1: a real test was seen to pass, and none failed."""

import asyncio
import re
import shlex
from dataclasses import replace
from pathlib import PurePosixPath

from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import RuleResults, block_on, last_lines, unchecked
from gauntlet.checks.runner import EVERYTHING, SuiteResult, TestRunner
from gauntlet.core.records.evidence import Block, CommandRun, TestResult
from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.tree import Tree

_MISSING = re.compile(
    r"(?m)(?<!\S)(\S+): (?:command )?not found$|^make\S*: (\S+): No such file|^'(\S+)' is not recognized as"
)
_NO_NETWORK = re.compile(r"(?i)dns error|ENOTFOUND|EAI_AGAIN|connection refused|certificate|no interpreter found")
_ABSENT = re.compile(
    r"(?i)no such file|ENOENT|not (be )?found|KeyError|environ|not set|missing|required|Improperly|unable to open"
)
_NOT_FOR_CARRYING = re.compile(r"(^|/)(\.?venv|node_modules|dist|build|target|__pycache__|\.\w+_cache)/|\.egg-info/")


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


def _missing_program(run: CommandRun) -> str | None:
    found = _MISSING.search(run.output) if run.exit_code else None
    if found and (run.exit_code in (127, 9009) or re.search(r"Error 127|code 127|is not recognized", run.output)):
        return next(filter(None, found.groups()))
    return run.command.split()[0] if run.exit_code == 127 else None


def could_not_finish(run: CommandRun, project: Project) -> Block | None:
    """R5's block for a time-out, a cap or a missing program, which no base excuses."""
    if run.over_cap:
        return Block(
            rule="R5",
            title=f"`{run.command}` used {run.over_cap}",
            evidence=last_lines(run.output),
            remedy="End whatever grows without bound. If the command really needs more, raise that setting.",
            subject=run.kind,
        )
    if run.exit_code is None:
        return Block(
            rule="R5",
            title=f"`{run.command}` timed out after {run.seconds:.0f} s",
            evidence=last_lines(run.output),
            remedy="End whatever waits forever. If the command is only slow, raise verify.timeout_seconds.",
            subject=run.kind,
        )
    if program := _missing_program(run):
        toolchains = {"make", "node", "npm", "yarn", "pnpm", "bun", "go", "cargo"}
        from_user = run.source == "settings" and program in run.command
        return Block(
            rule="R5",
            title=f"`{run.command}` needs {program}, which is not installed",
            evidence=last_lines(run.output),
            remedy=f"Install {program} and put it on PATH, or declare it among the dependencies in {project.folder}.",
            subject=run.kind,
            needs_user=from_user or program in toolchains,
        )
    return None


def setup_failed(run: CommandRun, project: Project) -> Block:
    return could_not_finish(run, project) or Block(
        rule="R5",
        title=f"The project could not be set up: `{run.command}` failed",
        evidence=last_lines(run.output),
        remedy="Correct the dependency, manifest or build step that the output names.",
        needs_user=bool(_NO_NETWORK.search(run.output)),
    )


async def judge_run(lab: TestRunner, tree: Tree, project: Project, suite: SuiteResult, judgement: RuleResults) -> None:
    run = suite.last
    if run.kind == "setup":
        judgement.blocks.append(await explained(setup_failed(run, project), run, lab, tree))
        return
    failing = [test for test in suite.tests if test.failing]
    blocks = []
    for number, test in enumerate(failing):
        # No waiver excuses what the sandbox caused.
        if (number < 100 and lab.sandbox.likely_cause(test.message)) or not judgement.waives_test(test, failure=True):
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
        blocks.append(await _nothing_passed(lab, tree, project, suite))
    elif run.exit_code and not failing:
        blocks.append(_exited(run))
    elif not (blocks or suite.passed):
        blocks.append(Block(rule="R1", title="No test passed", remedy="Make at least one test pass."))
    blocks[:5] = [await explained(block, run, lab, tree) for block in blocks[:5]]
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


async def _nothing_passed(lab: TestRunner, tree: Tree, project: Project, suite: SuiteResult) -> Block:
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
        async with lab.trials(tree, project, suite) as trial:
            ruined = await trial(dict.fromkeys(files, ")( not a test\n"), EVERYTHING)
        if ruined.last.exit_code == 0:
            return hides_failure(run, "every test file had been replaced with nonsense")
    remedy = "Gauntlet does not observe this runner. If it can write JUnit XML, have the command do so,"
    remedy += " and name that file in the setting verify.junit_file."
    title = f"`{run.command}` passed, but its tests could not be seen"
    return unchecked("R1", title, last_lines(run.output, 20), remedy)


async def explained(block: Block, run: CommandRun, lab: TestRunner, tree: Tree) -> Block:
    """The block, with a better remedy if the likely cause is outside the tree."""
    if block.unchecked or block.rule == "R2":
        return block
    sandbox = replace(lab.sandbox, network=True) if run.kind == "setup" else lab.sandbox  # Installs have it.
    if remedy := sandbox.likely_cause(block.evidence):
        block = block.model_copy(update={"remedy": f"{remedy} Otherwise: {block.remedy}", "sandbox": True})
    if name := await asyncio.to_thread(_ignored_file_needed, lab, tree, block.evidence):
        remedy = f"The tests may need {name}, which git ignores. Supply it with --carry {shlex.quote(name)}."
        block = block.model_copy(update={"remedy": f"{remedy} {block.remedy}", "ignored_file": name})
    elif name := await asyncio.to_thread(_encrypted_file_needed, lab, tree, block):
        remedy = f"The tests may need {name}, which a git filter hides. Supply it with --carry {shlex.quote(name)}."
        block = block.model_copy(update={"remedy": f"{remedy} {block.remedy}", "ignored_file": name})
    return block


def _encrypted_file_needed(lab: TestRunner, tree: Tree, block: Block) -> str | None:
    """A file that the failure or its test names, and that tests get only as ciphertext."""
    checkout = tree.store.checkout
    for name in Filters(tree.store).hidden_files(tree.commit):
        path = checkout.root / name
        is_carried = any(map(path.is_relative_to, lab.worktrees.carried))
        is_named = path.name in block.evidence or path.name in tree.text(block.file)
        if is_named and not is_carried and path.is_relative_to(checkout.project):
            return path.relative_to(checkout.project).as_posix()
    return None


def _ignored_file_needed(lab: TestRunner, tree: Tree, said: str) -> str | None:
    checkout = tree.store.checkout
    said = "\n".join(line for line in said.split("\n") if _ABSENT.search(line))
    if not checkout.git_dir or not said:
        return None
    git = checkout.git.using(checkout.project)
    for name in git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        path, last = checkout.project / name, PurePosixPath(name).name
        if _NOT_FOR_CARRYING.search(name) or any(path.is_relative_to(each) for each in lab.worktrees.carried):
            continue
        if re.search(rf"(?<![\w.-]){re.escape(last)}(?![\w.-])", said):
            return name.rstrip("/")
        if last.startswith(".env") and path.is_file():
            variables = re.findall(r"(?m)^(?:export )?(\w+)=", path.read_text("utf-8-sig", "replace"))
            if set(variables) & set(re.findall(r"\w+", said)):
                return name
    return None
