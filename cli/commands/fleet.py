"""submit and worker, a batch's status, and the program that a worker starts for each turn at a job."""

import asyncio
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gauntlet.cli.job_arguments import checked_flags as _flags_of
from gauntlet.cli.options import FILE, json_option
from gauntlet.cli.output.batch_summary import batch_ending
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import counted, one_line

if TYPE_CHECKING:
    pass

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
    from gauntlet.fleet.jobs import read_jobs
    from gauntlet.fleet.sent_batches import remember_options, state_address_of

    if cancel and resume:
        raise GauntletError("--cancel and --resume contradict each other.", "Give one of them.")
    manifest = None if cancel and jobs.name.startswith("batch-") and not jobs.exists() else read_jobs(jobs, _flags_of)
    batch, state = (manifest.id, manifest.state) if manifest else (jobs.name, state_address_of(jobs.name))
    if cancel or not manifest:
        asyncio.run(client.cancel(batch))
        return batch_ending(asyncio.run(client.fetch_overview(batch, state)), jobs if manifest else None)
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
    return batch_ending(asyncio.run(client.fetch_overview(batch, state)), jobs)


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

    program = [sys.executable, "-P", "-m", "gauntlet.cli.job_process"]
    asyncio.run(serve(task_queue, slots, program, _log))


def batch_status(batch_id: str) -> Ending:
    _require_temporal()
    from gauntlet.fleet.client import fetch_overview
    from gauntlet.fleet.sent_batches import state_address_of

    return batch_ending(asyncio.run(fetch_overview(batch_id, state_address_of(batch_id))))


def _log(text: str) -> None:
    from gauntlet.cli.output.printing import print_lines

    print_lines(one_line(text, 4000), stderr=True)


def _require_temporal() -> None:
    if not importlib.util.find_spec("temporalio"):
        raise GauntletError(
            "The fleet needs temporalio, which is not installed.",
            'Install Gauntlet with its `fleet` extra: in its folder, pip install ".[fleet]"',
        )
