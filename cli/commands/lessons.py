"""The lessons command: list, add and remove what earlier runs have taught."""

from typing import Any

import click

from gauntlet.cli.options import json_option
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import counted


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def lessons(context: click.Context) -> Any:
    """List, add or remove the lessons that later runs read.

    \b
    Examples:
      gauntlet lessons
      gauntlet lessons add "Keep money in integer cents"
      gauntlet lessons remove 3f2a9c1d
    """
    if context.invoked_subcommand:
        return None
    return context.invoke(list_lessons)


@lessons.command("list")
@json_option
def list_lessons() -> Ending:
    """List the learned lessons. Example: gauntlet lessons list"""
    from gauntlet.cli.output.printing import print_table
    from gauntlet.core.lessons import Lessons

    learned = Lessons().all()
    reason = f"{counted(len(learned), 'lesson')} learned so far."
    fields = {"lessons": [lesson.model_dump() for lesson in learned]}
    if not learned:
        return Ending(Status.CLEAN, reason, fields)
    rows = [(lesson.id, lesson.text, lesson.source, lesson.project or "every project") for lesson in learned]
    return Ending(Status.CLEAN, reason, fields, lambda: print_table(("Id", "Lesson", "From", "For"), rows))


@lessons.command()
@click.argument("text")
@json_option
def add(text: str) -> Ending:
    """Add a lesson for every project. Example: gauntlet lessons add 'Keep money in integer cents'"""
    from gauntlet.checks.scanners.secrets import SecretScanner
    from gauntlet.core.config import load_settings
    from gauntlet.core.lessons import MAX_LESSON_CHARACTERS, Lessons

    if SecretScanner(load_settings()).redact(text) != text:
        raise GauntletError("That lesson holds what looks like a secret.", "Leave the value out.")
    lesson = Lessons().add(text, "the user")
    if not lesson:
        raise GauntletError("That lesson is empty or too long.", f"Give up to {MAX_LESSON_CHARACTERS} characters.")
    return Ending(Status.CLEAN, f"Kept as {lesson.id}.", {"id": lesson.id})


@lessons.command()
@click.argument("id")
@json_option
def remove(id: str) -> Ending:
    """Remove a lesson by its id. Example: gauntlet lessons remove 3f2a9c1d"""
    from gauntlet.core.lessons import Lessons

    Lessons().remove(id)
    return Ending(Status.CLEAN, f"Removed {id}.")
