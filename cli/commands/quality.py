"""quality, which is also installed as quality-pipeline."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gauntlet.cli.commands.runs import run_and_summarize
from gauntlet.cli.engine_options import options_from
from gauntlet.cli.options import FILE, model_options, push_option
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import Status
from gauntlet.core.text import counted, dollars

if TYPE_CHECKING:
    from gauntlet.quality.definitions import Round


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
        return _preview(project_dir, start_from, flags)
    choices: dict[str, Any] = {"start_from": start_from, "allow_red": allow_red, "log_folder": log_dir}
    return run_and_summarize(flags, lambda options: api.quality(project_dir, options=options, **choices))


def _preview(path: Path, start_from: int | None, flags: dict[str, Any]) -> Ending:
    import asyncio

    from gauntlet.cli.output.printing import print_lines, print_table
    from gauntlet.engine.verify_only import describe_commands
    from gauntlet.quality.request import request_quality

    with options_from(flags) as options:
        request = request_quality(path, options, start_from, allow_red=False, log_folder=None)
        for notice in request.job.notices:
            options.progress.say(notice)
    job, rounds, cap = request.job, request.plan.rounds, request.settings.budget_usd
    commands = asyncio.run(describe_commands(job.checkout, request.settings, job.commit or "HEAD"))
    suite = sum(command.seconds for command in commands if command.kind == "test")
    runs = 1 + sum(round.gate != "none" for round in rounds)
    reason = f"{counted(len(rounds), 'round')} planned on {job.branch}. Nothing was run."

    def render() -> None:
        rows = [(number, *_row(round)) for number, round in enumerate(rounds, request.plan.first_number)]
        print_table(["#", "Round", "Prefix", "Gate", "Retries", "Review", "Turns", "Time", "Budget", "Analyzers"], rows)
        timing = f"about {suite * runs:,.0f} s, before probes" if suite else "their time is not known yet"
        print_lines(
            *(f"{each.kind}: {each.command} (from {each.source})" for each in commands),
            *([] if any(each.kind == "test" for each in commands) else ["No test command was found."]),
            f"Tests: {counted(runs, 'run')} of the suite; {timing}.",
            f"Cost: the caps of every round, retry and review add up to {dollars(request.most_usd)}.",
            f"A call that is redone or repaired is extra. The run pauses at its budget of {dollars(cap)}.",
            reason,
        )

    fields = {
        "path": str(job.checkout.project),
        "branch": job.branch,
        "rounds": [round.model_dump(exclude={"prompt"}) for round in rounds],
        "commands": [command.model_dump(include={"kind", "project", "command", "source"}) for command in commands],
        "most_usd": request.most_usd,
        "budget_usd": cap,
        "test_seconds": suite * runs or None,
    }
    return Ending(Status.CLEAN, reason, fields, render)


def _row(round: "Round") -> tuple[object, ...]:
    gate = round.gate, round.max_retries, "yes" if round.review else ""
    limits = round.limits.max_turns, f"{round.limits.max_time_minutes:g}m", dollars(round.limits.max_budget_usd)
    return round.name, round.commit_message_prefix, *gate, *limits, " ".join(round.analyzers)
