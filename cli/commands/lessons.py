"""lessons: what earlier runs have taught."""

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
    return None if context.invoked_subcommand else context.invoke(list_lessons)


@lessons.command("list")
@json_option
def list_lessons() -> Ending:
    """List the learned lessons. Example: gauntlet lessons list"""
    from gauntlet.cli.output.printing import print_table
    from gauntlet.core.lessons import Lessons

    learned = Lessons().all()
    rows = [(each.id, each.text, each.source, each.project or "every project") for each in learned]
    fields = {"lessons": [each.model_dump() for each in learned]}
    render = (lambda: print_table(("Id", "Lesson", "From", "For"), rows)) if rows else None
    return Ending(Status.CLEAN, f"{counted(len(rows), 'lesson')} learned so far.", fields, render)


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
    if not (lesson := Lessons().add(text, "the user")):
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
