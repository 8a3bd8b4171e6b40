"""The quality command, which is also installed as quality-pipeline."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gauntlet.cli.commands.runs import run_and_summarize
from gauntlet.cli.engine_options import options_from
from gauntlet.cli.options import FILE, model_options, push_option
from gauntlet.cli.output.ending import Ending

if TYPE_CHECKING:
    from gauntlet.core.records.receipt import Receipt
    from gauntlet.engine.options import Options


@click.command()
@click.option("--project-dir", type=FILE, default=".", metavar="DIR", help="Run there, and not in this folder.")
@click.option("--rounds", multiple=True, metavar='"R1 R2"', help="Which rounds to run (default: all).")
@click.option("--start-from", type=int, metavar="N", help="Begin at round N, on the latest quality branch.")
@click.option("--dry-run", is_flag=True, help="Show the plan and what it can spend.")
@click.option("--review/--no-review", default=None, help="Turn the reviewer on or off for every round.")
@click.option("--allow-red", is_flag=True, help="Excuse the tests that fail already.")
@click.option("--log-dir", type=FILE, metavar="DIR", help="Where each round's log goes.")
@click.option("--worktree", is_flag=True, expose_value=False, help="Always true: work happens in a worktree.")
@click.option("--worktree-symlinks", multiple=True, metavar='"D1 D2"', help="Like --carry, for several paths.")
@push_option
@model_options
def quality(
    project_dir: Path, start_from: int | None, dry_run: bool, allow_red: bool, log_dir: Path | None, **flags: Any
) -> Ending:
    """Improve a repository in gated rounds, one commit each, on a new branch.

    \b
    Examples:
      gauntlet quality --dry-run
      gauntlet quality --rounds "audit-tests dead-code simplify"
      gauntlet quality --start-from 3
    """
    from gauntlet import api

    if dry_run:
        return _dry_run(project_dir, start_from, flags)

    def run_rounds(options: "Options") -> "Receipt":
        return api.quality(project_dir, start_from=start_from, allow_red=allow_red, log_folder=log_dir, options=options)

    return run_and_summarize(flags, run_rounds)


def _dry_run(path: Path, start_from: int | None, flags: dict[str, Any]) -> Ending:
    """Show the rounds and the project's commands, without running any."""
    import asyncio

    from gauntlet.cli.output.quality_preview import QualityPreview
    from gauntlet.engine.verify_only import describe_commands
    from gauntlet.quality.request import request_quality

    with options_from(flags) as options:
        request = request_quality(path, options, start_from, allow_red=False, log_folder=None)
        for notice in request.run.notices:
            options.progress.say(notice)
    commands = asyncio.run(describe_commands(request.run.checkout, request.settings, request.run.commit or "HEAD"))
    return QualityPreview(request, commands).ending()
