"""R5: the build, lint and typecheck commands pass, or report nothing that the base did not."""

import asyncio
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence

from gauntlet.checks.ecosystems.base import Command, CommandKind
from gauntlet.checks.evidence import Evidence, Submission
from gauntlet.checks.rules.blocks import last_lines, unchecked
from gauntlet.checks.rules.diagnosis import could_not_finish, setup_failed, with_likely_cause
from gauntlet.checks.rules.r4_base_form import in_earlier_form
from gauntlet.checks.rules.result import RuleResult, WaiverLookup
from gauntlet.checks.runner import TestRunner
from gauntlet.core.records.evidence import Block, CommandRun
from gauntlet.core.repo.tree import Tree
from gauntlet.core.text import clip

_CANNOT_FAIL = re.compile(
    r"""(?x) @?
    ( true | : | exit\ 0 | echo\ [^&;]*
    | -.*                                          # In a Makefile, -ruff check.
    | .*(\|\||;)\s*(true|:|exit\ 0|echo\ [^&;]*)   # ruff check || true
    )
    """
)
_NOT_A_DIAGNOSTIC = re.compile(
    r"""(?x)
      \s*>?\s*\d*\s*[|│]                 # Quoted source: 12 | x = 1
    | \s*[\^~]+\s*$                      # The marks under it.
    | npm\ (error|ERR!) | make\S*:[ ]    # What ran the tool.
    | >[ ] | \$[ ]                       # An echoed command.
    """
)
_PLACE = re.compile(r"\w\.\w{1,4}\b|\w:\d|^\s*\d+:\d+")  # Such as fees.py, Makefile:3 or 12:5.
_ERROR_WORD = re.compile(r"[Ee]rror\b")
_TOTAL = re.compile(r"(?i)\d (error|problem|warning|file|issue|fixable)")  # Such as "Found 3 errors".
_LINE_NUMBER = re.compile(r"\w[:(]\d")  # Such as fees.py:12 or fees.ts(12,5).
_PATH = re.compile(r"[\w./-]+")
_BARE_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+")  # Such as 12, but not the 501 of E501.
_MAX_NEW_ERRORS_CHARACTERS = 8000
_MAX_OLD_ERRORS_CHARACTERS = 2000


async def judge(submission: Submission, evidence: Evidence, so_far: RuleResult, runner: TestRunner) -> RuleResult:
    """Judge each check that failed or was dropped. What the rules `so_far` block already is not reported again."""
    waivers = WaiverLookup(submission.waivers)
    dropped, reworded = _changed_checks(evidence)
    blocks = []
    for kind, command in dropped.items():
        if not waivers.waives_check(kind, evidence.project):
            blocks.append(_dropped(kind, command))

    notes = []
    as_at_base = await _run_as_the_base_defines(reworded, submission, evidence, runner)
    for run in [*evidence.checks.commands, *as_at_base]:
        known_blocks = [*so_far.blocks, *blocks]
        if run.exit_code == 0 or _is_blocked(run.kind, known_blocks):
            continue
        if run.kind != "setup" and waivers.waives_check(run.kind, evidence.project):
            continue
        block = await _block_for(run, submission, evidence, runner)
        if block is None:
            notes.append(_only_old_errors(run))
        elif not any(known.title == block.title for known in known_blocks):
            blocks.append(await with_likely_cause(block, run, runner, submission.tree))
    return RuleResult(blocks=blocks, notes=notes, waivers=waivers.used)


def _is_blocked(kind: str, blocks: Sequence[Block]) -> bool:
    return any(block.rule == "R5" and block.subject == kind for block in blocks)


def _changed_checks(evidence: Evidence) -> tuple[dict[CommandKind, Command], list[CommandKind]]:
    """Return the base's checks that are gone or can no longer fail, and those that may have been narrowed."""
    project = evidence.project
    base_project = evidence.base_project
    dropped: dict[CommandKind, Command] = {}
    reworded: list[CommandKind] = []
    if not base_project:
        return dropped, reworded
    for kind, base_command in base_project.commands.items():
        command = project.commands.get(kind)
        is_unchanged = command == base_command and project.scripts == base_project.scripts
        if kind == "test" or is_unchanged:
            continue
        if command is None or (_cannot_fail(command) and not _cannot_fail(base_command)):
            dropped[kind] = base_command
        elif kind != "build":
            reworded.append(kind)
    return dropped, reworded


def _cannot_fail(command: Command) -> bool:
    if not command.recipe:
        steps = [command.text]
    elif command.text.startswith("make "):
        steps = [line.strip() for line in command.recipe.split("\n") if line.startswith("\t")]
    else:
        steps = command.recipe.split("\n")
    return all(map(_CANNOT_FAIL.fullmatch, steps))


async def _run_as_the_base_defines(
    kinds: Collection[CommandKind], submission: Submission, evidence: Evidence, runner: TestRunner
) -> list[CommandRun]:
    """Run these checks on the new code, with the commands and scripts that the base has for them."""
    tree = submission.tree
    base_project = evidence.base_project
    if not (kinds and submission.base_tree and base_project):
        return []
    definitions = {*base_project.scripts, *(command.source for command in base_project.commands.values())}
    restored_tree, restored_project = await asyncio.to_thread(
        in_earlier_form, tree, evidence.project, submission.base_tree, base_project, only=definitions
    )
    checks = await runner.run_checks(restored_tree, restored_project)
    runs = []
    for run in checks.commands:
        # Errors that name no file are left out: the old program, or the folder that it was given, may rightly be gone.
        if run.kind in kinds and (_names_a_file(run, tree) or not _errors(run.output)):
            runs.append(run.model_copy(update={"command": f"{run.command} (as the base defines it)"}))
    return runs


async def _block_for(run: CommandRun, submission: Submission, evidence: Evidence, runner: TestRunner) -> Block | None:
    """Return the block for a command that failed, or None if it reports only errors that the base has too."""
    if run.kind == "setup":
        return setup_failed(run, evidence.project)
    if unfinished := could_not_finish(run, evidence.project):
        return unfinished
    problem = f"exited with {run.exit_code}"
    if not (submission.base_tree and evidence.base_project):
        way_out = f" If it was broken already, pass --base, or --waive {run.kind}."
        return _failed(run, problem, last_lines(run.output), way_out)
    base_checks = await runner.run_checks(submission.base_tree, evidence.base_project)
    for base_run in base_checks.commands:
        if base_run.kind == run.kind and base_run.exit_code:
            return _compare_with_base(run, submission.tree, base_run, submission.base_tree)
    return _failed(run, problem, last_lines(run.output))


def _compare_with_base(run: CommandRun, tree: Tree, base_run: CommandRun, base_tree: Tree) -> Block | None:
    """Return the block for a check that fails at the base too, or None if it reports nothing new."""
    moved_files = set(map(posixpath.basename, tree.files.keys() ^ base_tree.files.keys()))
    unmatched = Counter(_fingerprint(error, moved_files) for error in _errors(base_run.output))
    new_errors = []
    for error in _errors(run.output):
        fingerprint = _fingerprint(error, moved_files)
        if unmatched[fingerprint]:
            unmatched[fingerprint] -= 1
        else:
            new_errors.append(error)
    if new_errors:
        listed = clip("\n".join(new_errors), _MAX_NEW_ERRORS_CHARACTERS)
        return _failed(run, "reports errors that the base does not have", listed)
    if not _names_a_file(run, tree):
        title = f"`{run.command}` fails here and at the base, and names no file, so it may have checked nothing"
        return unchecked("R5", title, last_lines(run.output), f"Make the command work, or waive `{run.kind}`.")
    return None


def _errors(output: str) -> list[str]:
    """Return the lines of a tool's output that name a place or an error, or all its lines if none does."""
    lines = [line for line in output.splitlines() if line.strip() and not _NOT_A_DIAGNOSTIC.match(line)]
    return list(filter(_is_error, lines)) or lines


def _is_error(line: str) -> bool:
    is_summary = _TOTAL.search(line) and not _LINE_NUMBER.search(line)
    return not is_summary and bool(_PLACE.search(line) or _ERROR_WORD.search(line))


def _names_a_file(run: CommandRun, tree: Tree) -> bool:
    words = set(re.findall(r"[\w.-]*\w", "\n".join(_errors(run.output))))
    return not words.isdisjoint(map(posixpath.basename, tree.files))


def _fingerprint(error: str, moved_files: Collection[str]) -> str:
    """Return an error without its numbers and the paths that moved, so that it stays the same when its code moves."""
    error = _PATH.sub(lambda path: "#" if posixpath.basename(path[0]) in moved_files else path[0], error)
    return " ".join(_BARE_NUMBER.sub("#", error).split())


def _only_old_errors(run: CommandRun) -> str:
    listed = clip("\n".join(_errors(run.output)), _MAX_OLD_ERRORS_CHARACTERS)
    return f"`{run.command}` fails, with no error that the base lacks:\n{listed}"


def _dropped(kind: str, command: Command) -> Block:
    return Block(
        rule="R5",
        title=f"The {kind} check was dropped",
        evidence=f"The base has `{command.text}`, from {command.source}. It is now gone, or cannot fail.",
        remedy=f"Put it back, or ask for a waiver that names `{kind}`.",
        subject=kind,
    )


def _failed(run: CommandRun, problem: str, evidence: str, way_out: str = "") -> Block:
    remedy = f"Correct what the {run.kind} command reports, without turning the check off.{way_out}"
    return Block(rule="R5", title=f"`{run.command}` {problem}", evidence=evidence, remedy=remedy, subject=run.kind)
