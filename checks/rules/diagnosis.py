"""Working out why a command failed."""

import asyncio
import re
import shlex
from dataclasses import replace
from pathlib import PurePosixPath

from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import last_lines
from gauntlet.checks.runner import TestRunner
from gauntlet.core.records.evidence import Block, CommandRun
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


async def explained(block: Block, run: CommandRun, runner: TestRunner, tree: Tree) -> Block:
    """The block, with a better remedy if the likely cause is outside the tree."""
    if block.unchecked or block.rule == "R2":
        return block
    sandbox = replace(runner.sandbox, network=True) if run.kind == "setup" else runner.sandbox  # Installs have it.
    if remedy := sandbox.likely_cause(block.evidence):
        block = block.model_copy(update={"remedy": f"{remedy} Otherwise: {block.remedy}", "sandbox": True})
    if name := await asyncio.to_thread(_ignored_file_needed, runner, tree, block.evidence):
        remedy = f"The tests may need {name}, which git ignores. Supply it with --carry {shlex.quote(name)}."
        block = block.model_copy(update={"remedy": f"{remedy} {block.remedy}", "ignored_file": name})
    elif name := await asyncio.to_thread(_encrypted_file_needed, runner, tree, block):
        remedy = f"The tests may need {name}, which a git filter hides. Supply it with --carry {shlex.quote(name)}."
        block = block.model_copy(update={"remedy": f"{remedy} {block.remedy}", "ignored_file": name})
    return block


def _encrypted_file_needed(runner: TestRunner, tree: Tree, block: Block) -> str | None:
    """A file that the failure or its test names, and that tests get only as ciphertext."""
    checkout = tree.store.checkout
    for name in Filters(tree.store).hidden_files(tree.commit):
        path = checkout.root / name
        is_carried = any(map(path.is_relative_to, runner.worktrees.carried))
        is_named = path.name in block.evidence or path.name in tree.text(block.file)
        if is_named and not is_carried and path.is_relative_to(checkout.project):
            return path.relative_to(checkout.project).as_posix()
    return None


def _ignored_file_needed(runner: TestRunner, tree: Tree, said: str) -> str | None:
    checkout = tree.store.checkout
    said = "\n".join(line for line in said.split("\n") if _ABSENT.search(line))
    if not checkout.git_dir or not said:
        return None
    git = checkout.git.using(checkout.project)
    for name in git.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        path, last = checkout.project / name, PurePosixPath(name).name
        if _NOT_FOR_CARRYING.search(name) or any(path.is_relative_to(each) for each in runner.worktrees.carried):
            continue
        if re.search(rf"(?<![\w.-]){re.escape(last)}(?![\w.-])", said):
            return name.rstrip("/")
        if last.startswith(".env") and path.is_file():
            variables = re.findall(r"(?m)^(?:export )?(\w+)=", path.read_text("utf-8-sig", "replace"))
            if set(variables) & set(re.findall(r"\w+", said)):
                return name
    return None
