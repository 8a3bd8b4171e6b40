"""lessons: what earlier runs have taught."""

from typing import Any

import click

from ..core.status import GauntletError, Status
from ..core.text import counted
from .ending import Ending
from .options import json_option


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
    from ..core.lessons import Lessons
    from .printing import print_table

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
    from ..checks.secrets import SecretScanner
    from ..core.config import load_settings
    from ..core.lessons import MAX_LESSON_CHARACTERS, Lessons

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
    from ..core.lessons import Lessons

    Lessons().remove(id)
    return Ending(Status.CLEAN, f"Removed {id}.")
