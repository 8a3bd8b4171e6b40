"""R5: the build, lint and typecheck commands pass, or report nothing that the base did not."""

import asyncio
import posixpath
import re
from collections import Counter
from collections.abc import Collection

from gauntlet.checks.ecosystems.base import Command
from gauntlet.checks.projects import Project
from gauntlet.checks.rules.blocks import RuleResults, last_lines, unchecked
from gauntlet.checks.rules.diagnosis import could_not_finish, explained, setup_failed
from gauntlet.checks.rules.r4_base_form import in_earlier_form
from gauntlet.checks.runner import TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.evidence import Block, CommandRun
from gauntlet.core.repo.tree import Tree
from gauntlet.core.text import clip

_QUOTED_SOURCE = re.compile(r"\s*>?\s*\d*\s*[|│]|\s*[\^~]+\s*$|npm (error|ERR!)|make\S*: |> |\$ ")
_PLACE = re.compile(r"\w\.\w{1,4}\b|\w:\d|^\s*\d+:\d+")
_CANNOT_FAIL = re.compile(r"@?(true|:|exit 0|echo [^&;]*|-.*|.*(\|\||;)\s*(true|:|exit 0|echo [^&;]*))")


async def judge_checks(
    runner: TestRunner,
    tree: Tree,
    project: Project,
    checks: SuiteResult,
    base: tuple[Tree, Project] | None,
    judgement: RuleResults,
) -> None:
    reworded = await _run_reworded(runner, tree, project, *base, judgement) if base else []
    for run in [*checks.commands, *reworded]:
        if run.exit_code == 0 or any((each.rule, each.subject) == ("R5", run.kind) for each in judgement.blocks):
            continue
        if run.kind != "setup" and judgement.waives(run.kind, f"{project.folder}:{run.kind}"):
            continue
        block = setup_failed(run, project) if run.kind == "setup" else could_not_finish(run, project)
        if not block:
            before = (await runner.checks(*base)).commands if base else []
            failed = next((each for each in before if each.kind == run.kind and each.exit_code), None)
            if base and failed:
                block = _compared(run, tree, failed, base[0], judgement)
            else:
                way_out = "" if base else f" If it was broken already, pass --base, or --waive {run.kind}."
                block = _failed(run, f"exited with {run.exit_code}", last_lines(run.output), way_out)
        if block and not any(each.title == block.title for each in judgement.blocks):
            judgement.blocks.append(await explained(block, run, runner, tree))


async def _run_reworded(
    runner: TestRunner, tree: Tree, project: Project, base: Tree, base_project: Project, judgement: RuleResults
) -> list[CommandRun]:
    """A check that was dropped blocks. One that may have been narrowed is run as it was, too."""
    kinds = []
    for kind, command in base_project.commands.items():
        now = project.commands.get(kind)
        if kind == "test" or (now == command and base_project.scripts == project.scripts):
            continue
        if now is None or (_cannot_fail(now) and not _cannot_fail(command)):
            if not judgement.waives(kind, f"{project.folder}:{kind}"):
                judgement.blocks.append(_dropped(kind, command))
        elif kind != "build":
            kinds.append(kind)
    if not kinds:
        return []
    definitions = {*base_project.scripts, *(command.source for command in base_project.commands.values())}
    form = await asyncio.to_thread(in_earlier_form, tree, project, base, base_project, only=definitions)
    return [
        run.model_copy(update={"command": f"{run.command} (as the base defines it)"})
        for run in (await runner.checks(*form)).commands
        # Its program, or the folder that it named, may rightly be gone.
        if run.kind in kinds and (_names_a_file(run, tree) or not _errors(run.output))
    ]


def _cannot_fail(command: Command) -> bool:
    lines = command.recipe.split("\n")
    steps = [line.strip() for line in lines if line.startswith("\t")] if command.text.startswith("make ") else lines
    return all(_CANNOT_FAIL.fullmatch(step) for step in (steps if command.recipe else [command.text]))


def _dropped(kind: str, command: Command) -> Block:
    return Block(
        rule="R5",
        title=f"The {kind} check was dropped",
        evidence=f"The base has `{command.text}`, from {command.source}. It is now gone, or cannot fail.",
        remedy=f"Put it back, or ask for a waiver that names `{kind}`.",
        subject=kind,
    )


def _failed(run: CommandRun, how: str, evidence: str, way_out: str = "") -> Block:
    remedy = f"Correct what the {run.kind} command reports, without turning the check off.{way_out}"
    return Block(rule="R5", title=f"`{run.command}` {how}", evidence=evidence, remedy=remedy, subject=run.kind)


def _compared(run: CommandRun, tree: Tree, before: CommandRun, base: Tree, judgement: RuleResults) -> Block | None:
    """For a check that fails at the base too."""
    moved = set(map(posixpath.basename, tree.files.keys() ^ base.files.keys()))
    known = Counter(_shape(line, moved) for line in _errors(before.output))
    errors, new = _errors(run.output), []
    for line in errors:
        known[shape := _shape(line, moved)] -= 1
        if known[shape] < 0:
            new.append(line)
    if new:
        return _failed(run, "reports errors that the base does not have", clip("\n".join(new), 8000))
    if not _names_a_file(run, tree):
        title = f"`{run.command}` fails here and at the base, and names no file, so it may have checked nothing"
        return unchecked("R5", title, last_lines(run.output), f"Make the command work, or waive `{run.kind}`.")
    listed = clip("\n".join(errors), 2000)
    judgement.notes.append(f"`{run.command}` fails, with no error that the base lacks:\n{listed}")
    return None


def _names_a_file(run: CommandRun, tree: Tree) -> bool:
    words = set(re.findall(r"[\w.-]*\w", "\n".join(_errors(run.output))))
    return not words.isdisjoint(map(posixpath.basename, tree.files))


def _errors(output: str) -> list[str]:
    """The lines that name a place or an error. All of them, for a tool that does neither."""
    lines = [line for line in output.splitlines() if line.strip() and not _QUOTED_SOURCE.match(line)]
    is_summary = re.compile(r"(?i)\d (error|problem|warning|file|issue|fixable)")
    found = [line for line in lines if _PLACE.search(line) or re.search(r"[Ee]rror\b", line)]
    return [line for line in found if not is_summary.search(line) or re.search(r"\w[:(]\d", line)] or lines


def _shape(line: str, moved: Collection[str]) -> str:
    """An error is the same one when only its line or its file has moved. Rule codes such as E501 are kept."""
    line = re.sub(r"[\w./-]+", lambda path: "#" if posixpath.basename(path[0]) in moved else path[0], line)
    return " ".join(re.sub(r"(?<![A-Za-z\d])\d+", "#", line).split())
