"""submit and worker, a batch's status, and the program that a worker starts for each turn at a job."""

import asyncio
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gauntlet.cli.main import gauntlet, with_command_first
from gauntlet.cli.options import FILE, json_option, options_from
from gauntlet.cli.output.ending import Ending
from gauntlet.cli.repeated_options import refuse_dropped_options
from gauntlet.core.status import GauntletError, Status, Stop
from gauntlet.core.text import counted, dollars, one_line

if TYPE_CHECKING:
    from gauntlet.core.records.receipt import Receipt
    from gauntlet.engine.options import Options
    from gauntlet.fleet.jobs import Job
    from gauntlet.fleet.overview import Overview

NEW_PROJECT, EXISTING = ("build", "demo"), ("refactor", "quality", "audit", "verify")
NEED_A_DISK = ("resume", "plan_only", "dry_run", "start_from", "log_dir", "receipt")
queue_option = click.option(
    "--task-queue", default="gauntlet", envvar="TEMPORAL_TASK_QUEUE", metavar="NAME", help="Default: gauntlet."
)


@click.command()
@click.argument("jobs", type=FILE)
@click.option("--wait", is_flag=True, help="Wait for the batch, and exit with its status.")
@click.option("--cancel", is_flag=True, help="Stop the batch; JOBS may be its id. What is finished is kept.")
@click.option("--resume", is_flag=True, help="Go on with the jobs that were cancelled, paused or ended in error.")
@click.option(
    "--lease", type=click.IntRange(3, 3600), default=30, help="Seconds before a silent worker loses its job (30)."
)
@queue_option
@json_option
def submit(jobs: Path, wait: bool, cancel: bool, resume: bool, lease: int, task_queue: str) -> Ending:
    """Send the batch in JOBS to the fleet. Sending it again begins nothing.

    \b
    Example:
      gauntlet submit jobs.yaml --wait

    \b
    Where jobs.yaml is:
      state: git@example.com:team/fleet-state.git
      budget: 500
      jobs:
        - {repo: "git@example.com:team/shop.git", args: [quality, --push]}
    """
    _require_temporal()
    from gauntlet.fleet import client
    from gauntlet.fleet.jobs import read_jobs, remember_options, state_of

    if cancel and resume:
        raise GauntletError("--cancel and --resume contradict each other.", "Give one of them.")
    manifest = None if cancel and jobs.name.startswith("batch-") and not jobs.exists() else read_jobs(jobs, _flags_of)
    batch, state = (manifest.id, manifest.state) if manifest else (jobs.name, state_of(jobs.name))
    if cancel or not manifest:
        asyncio.run(client.cancel(batch))
        return _ending_of(asyncio.run(client.look(batch, state)), jobs if manifest else None)
    if asyncio.run(client.submit(manifest, jobs.resolve(), task_queue, lease, resume)):
        remember_options(batch, _typed_options(click.get_current_context()))
        said = f"Sent {batch}, of {counted(len(manifest.caps), 'job')}."
        if manifest.budget and sum(caps := [cap for cap in manifest.caps if cap]) > manifest.budget:
            width = max(1, int(manifest.budget // max(caps)))
            said += f" A running job holds its own --budget out of the batch's, which has room for {width} at once."
    elif resume:
        said = f"{batch} is still running or has no job left, so nothing was begun."
    else:
        said = f"{batch} was sent before, so nothing was begun. To run it anew, give it another `name`."
    if not wait:
        return Ending(Status.CLEAN, f"{said} Follow it with `gauntlet status {batch}`.", {"batch": batch})
    _log(said)
    asyncio.run(client.wait_for(batch, _log))
    return _ending_of(asyncio.run(client.look(batch, state)), jobs)


def _typed_options(context: click.Context) -> list[str]:
    """The options of `submit` that did not take their default, from the command line or the environment."""
    from gauntlet.engine.flags import option_words

    words = []
    for param in context.command.params:
        if not isinstance(param, click.Option) or param.name == "resume":
            continue
        value = context.params.get(param.name or "")
        if value and value != param.default:
            words += [param.opts[0]] if param.is_flag else option_words(param.opts[0], value)
    return words


@click.command()
@click.option("--slots", type=click.IntRange(1), default=1, metavar="N", help="Jobs at once (default 1).")
@queue_option
@json_option
def worker(slots: int, task_queue: str) -> None:
    """Take jobs from the fleet's queue until stopped, with this machine's keys, settings and git credentials.

    \b
    Example:
      TEMPORAL_ADDRESS=temporal.example.com:7233 gauntlet worker --slots 4
    """
    _require_temporal()
    from gauntlet.fleet.worker import serve

    program = [sys.executable, "-P", "-m", __name__]
    asyncio.run(serve(task_queue, slots, program, _log))


def batch_status(batch_id: str) -> Ending:
    _require_temporal()
    from gauntlet.fleet.client import look
    from gauntlet.fleet.jobs import state_of

    return _ending_of(asyncio.run(look(batch_id, state_of(batch_id))))


def _log(text: str) -> None:
    from gauntlet.cli.output.printing import print_lines

    print_lines(one_line(text, 4000), stderr=True)


def _require_temporal() -> None:
    if not importlib.util.find_spec("temporalio"):
        raise GauntletError(
            "The fleet needs temporalio, which is not installed.",
            'Install Gauntlet with its `fleet` extra: in its folder, pip install ".[fleet]"',
        )


def _ending_of(overview: "Overview", jobs_file: Path | None = None) -> Ending:
    def render() -> None:
        from gauntlet.cli.output.printing import print_copyable, print_lines, print_table, print_verdict
        from gauntlet.fleet.jobs import resume_command

        rows = overview.jobs
        print_table(
            ("Job", "Repository", "Status", "Branch", "Cost", "Receipt"),
            [(r.job, r.repo or "(new)", r.status, r.branch or "", dollars(r.cost_usd), r.receipt or "") for r in rows],
        )
        troubled = [row for row in rows if row.reason and row.status not in ("clean", "running")]
        print_lines(*(f"job {row.job}: {one_line(row.reason, 400)}" for row in troubled))
        for row in rows:
            if row.fetch:
                print_copyable(f"job {row.job}:", row.fetch)
        total = f"{overview.reason} Cost: {dollars(overview.cost_usd)}."
        print_lines(f"RUNNING  {total}") if overview.live else print_verdict(overview.status, total)
        print_copyable("  page    ", overview.page)
        if not overview.live and any(row.status in ("paused", "error") for row in rows):
            print_copyable("  go on   ", resume_command(overview.batch, jobs_file))

    return Ending(overview.status, overview.reason, overview.model_dump(exclude={"status", "reason"}), render)


def _parse(args: list[str]) -> click.Context:
    name, *rest = with_command_first(args)
    command = gauntlet.get_command(click.Context(gauntlet), name) if name in NEW_PROJECT + EXISTING else None
    if not command:
        raise GauntletError(f"{name!r} cannot be a job.", f"Choose from: {', '.join(NEW_PROJECT + EXISTING)}.")
    try:
        refuse_dropped_options(command, rest)
        return command.make_context(name, rest, help_option_names=[])
    except click.ClickException as error:
        raise GauntletError(error.format_message(), f"See `gauntlet {name} --help`.") from None


def _flags_of(job: "Job") -> dict[str, Any]:
    context = _parse(job.args)
    name, flags = context.info_name, context.params
    if name in NEW_PROJECT and job.repo:
        raise GauntletError(f"{name} makes a new project.", "Leave out `repo`, or use refactor.")
    if name in EXISTING and not job.repo:
        raise GauntletError(f"{name} needs a repository.", "Add `repo`.")
    if option := next((option for option in NEED_A_DISK if flags.get(option) not in (None, False)), None):
        raise GauntletError(f"--{option.replace('_', '-')} needs a folder that stays.", "Leave it out.")
    request = flags.get("goal") or flags.get("requirements") or ""
    if "requirements_file" in flags and bool(flags["requirements_file"]) == bool(request.strip()):
        remedy = 'Give it as text or with --requirements-file, as in [refactor, ., "GOAL"].'
        raise GauntletError(f"{name} needs exactly one request.", remedy)
    folder = flags.get("path") or flags.get("project_dir") or Path()
    if folder.anchor or ".." in folder.parts or str(folder).startswith("~"):
        raise GauntletError(f"{folder} is outside the repository.", "Give a path from its root, such as `.`.")
    return flags


def _run_job(
    args: list[str], files: dict[str, Path], resumed: Path | None, adjust: Callable[["Options"], "Options"]
) -> "Receipt":
    from gauntlet import api
    from gauntlet.delivery.recheck import read_receipt
    from gauntlet.fleet.jobs import with_files_at

    with _parse(args) as context:
        context.obj = adjust
        context.params = with_files_at(context.params, files)
        if not resumed:
            return read_receipt(Path(context.command.invoke(context).fields["receipt"]))
        with options_from(context.params) as options:
            return api.resume(resumed, options=options)


def _take_turn() -> None:
    from gauntlet.fleet.messages import Turn
    from gauntlet.fleet.state import STANDING, Superseded
    from gauntlet.fleet.turn import JobAttempt

    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # The worker logs stdout, and the run shows itself on stderr.
    folder, (turn, scheduled, attempt) = Path.cwd(), json.load(sys.stdin)
    try:
        standing = JobAttempt(Turn(**turn), (scheduled, attempt), folder).work(_run_job)
    except (Superseded, Stop) as error:
        sys.exit(str(error))
    (folder / STANDING).write_text(standing.model_dump_json(), encoding="utf-8")


if __name__ == "__main__":
    _take_turn()
