"""R5: the build, lint and typecheck commands pass, or report nothing that the base did not."""

import asyncio
import re
from collections import Counter

from ..core.evidence import Block, CommandRun
from ..core.text import clip
from .baseline import in_earlier_form
from .ecosystems.base import Command
from .failures import could_not_finish, explained, setup_failed
from .judgement import Judgement, last_lines
from .lab import Lab, Outcome
from .projects import Project
from .tree import Tree

_QUOTED_SOURCE = re.compile(r"\s*>?\s*\d*\s*[|│]|\s*[\^~]+\s*$|npm (error|ERR!)|make\S*: |> |\$ ")
_PLACE = re.compile(r"\w\.\w{1,4}\b|^\s*\d+:\d+")
_CANNOT_FAIL = re.compile(r"@?(true|:|exit 0|echo [^&;]*|-.*|.*(\|\||;)\s*(true|:|exit 0|echo [^&;]*))")


async def judge_checks(
    lab: Lab, tree: Tree, project: Project, checks: Outcome, base: tuple[Tree, Project] | None, judgement: Judgement
) -> None:
    runs = list(checks.commands)
    if base:
        earlier, then = base
        reworded = []
        for kind, command in then.commands.items():
            now = project.commands.get(kind)
            if kind == "test" or now == command:
                continue
            if now is None or (_cannot_fail(now) and not _cannot_fail(command)):
                if not judgement.waives(kind, f"{project.folder}:{kind}"):
                    judgement.blocks.append(_dropped(kind, command))
            elif kind != "build":
                reworded.append(kind)
        if reworded:  # A check that was narrowed must still pass as it was.
            restored = await lab.checks(*await asyncio.to_thread(in_earlier_form, tree, project, earlier, then))
            passed = {run.kind for run in runs if run.exit_code == 0}
            runs += [
                run.model_copy(update={"command": f"{run.command} (as the base defines it)"})
                for run in restored.commands
                if run.kind in reworded and run.kind in passed and not could_not_finish(run, project)
            ]
    for run in runs:
        if run.exit_code == 0 or (run.kind != "setup" and judgement.waives(run.kind, f"{project.folder}:{run.kind}")):
            continue
        block = setup_failed(run, project) if run.kind == "setup" else could_not_finish(run, project)
        if not block:
            before = (await lab.checks(*base)).commands if base else []
            block = _compared(run, next((each for each in before if each.kind == run.kind), None), judgement)
        if block and not any(each.title == block.title for each in judgement.blocks):
            judgement.blocks.append(await explained(block, lab, tree))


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


def _compared(run: CommandRun, before: CommandRun | None, judgement: Judgement) -> Block | None:
    title, evidence = f"`{run.command}` exited with {run.exit_code}", last_lines(run.output)
    if before and before.exit_code:
        errors = _errors(run.output)
        known = Counter(map(_shape, _errors(before.output)))
        new = []
        for line in errors:
            known[_shape(line)] -= 1
            if known[_shape(line)] < 0:
                new.append(line)
        if not new:
            listed = clip("\n".join(errors), 2000)
            judgement.notes.append(f"`{run.command}` fails, with no error that the base lacks:\n{listed}")
            return None
        title, evidence = f"`{run.command}` reports errors that the base does not have", clip("\n".join(new), 8000)
    remedy = f"Correct what the {run.kind} command reports, without turning the check off."
    return Block(rule="R5", title=title, evidence=evidence, remedy=remedy, subject=run.kind)


def _errors(output: str) -> list[str]:
    """The lines that name a place or an error. All of them, for a tool that does neither."""
    lines = [line for line in output.splitlines() if line.strip() and not _QUOTED_SOURCE.match(line)]
    is_summary = re.compile(r"(?i)\d (error|problem|warning|file|issue|fixable)")
    found = [line for line in lines if _PLACE.search(line) or re.search(r"[Ee]rror\b", line)]
    return [line for line in found if not is_summary.search(line) or re.search(r"\w[:(]\d", line)] or lines


def _shape(line: str) -> str:
    """An error is the same one when only its line number has moved. Rule codes such as E501 are kept."""
    return " ".join(re.sub(r"(?<![A-Za-z\d])\d+", "#", line).split())
