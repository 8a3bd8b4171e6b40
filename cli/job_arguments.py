"""Parses the command line of a fleet job, and refuses one that a worker could not run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gauntlet.cli.main import gauntlet, with_command_first
from gauntlet.cli.repeated_options import refuse_dropped_options
from gauntlet.core.status import GauntletError

if TYPE_CHECKING:
    from gauntlet.fleet.jobs import Job

NEW_PROJECT, EXISTING = ("build", "demo"), ("refactor", "quality", "audit", "verify")
NEED_A_LASTING_FOLDER = ("resume", "plan_only", "dry_run", "start_from", "log_dir", "receipt")


def parse_job(args: list[str]) -> click.Context:
    name, *rest = with_command_first(args)
    command = gauntlet.get_command(click.Context(gauntlet), name) if name in NEW_PROJECT + EXISTING else None
    if not command:
        raise GauntletError(f"{name!r} cannot be a job.", f"Choose from: {', '.join(NEW_PROJECT + EXISTING)}.")
    try:
        refuse_dropped_options(command, rest)
        return command.make_context(name, rest, help_option_names=[])
    except click.ClickException as error:
        raise GauntletError(error.format_message(), f"See `gauntlet {name} --help`.") from None


def checked_flags(job: "Job") -> dict[str, Any]:
    context = parse_job(job.args)
    name, flags = context.info_name, context.params
    if name in NEW_PROJECT and job.repo:
        raise GauntletError(f"{name} makes a new project.", "Leave out `repo`, or use refactor.")
    if name in EXISTING and not job.repo:
        raise GauntletError(f"{name} needs a repository.", "Add `repo`.")
    if option := next((option for option in NEED_A_LASTING_FOLDER if flags.get(option) not in (None, False)), None):
        raise GauntletError(f"--{option.replace('_', '-')} needs a folder that stays.", "Leave it out.")
    request = flags.get("goal") or flags.get("requirements") or ""
    if "requirements_file" in flags and bool(flags["requirements_file"]) == bool(request.strip()):
        remedy = 'Give it as text or with --requirements-file, as in [refactor, ., "GOAL"].'
        raise GauntletError(f"{name} needs exactly one request.", remedy)
    folder = flags.get("path") or flags.get("project_dir") or Path()
    if folder.anchor or ".." in folder.parts or str(folder).startswith("~"):
        raise GauntletError(f"{folder} is outside the repository.", "Give a path from its root, such as `.`.")
    return flags
