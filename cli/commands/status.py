"""status: what each run is doing, read from its journal."""

from pathlib import Path
from typing import Any

import click

from gauntlet.cli.options import json_option
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import Status
from gauntlet.core.text import counted, dollars, one_line

NEWEST = 20


@click.command()
@click.argument("run", required=False)
@click.option("--all", "everything", is_flag=True, help=f"List every run, not only the newest {NEWEST}.")
@json_option
def status(run: str | None, everything: bool) -> Ending:
    """List your runs. Given a folder or a run id, list its runs and exit with the newest one's status.

    Given the id of a fleet's batch, show its jobs.

    \b
    Examples:
      gauntlet status
      gauntlet status workspace/todo-cli
    """
    if run and run.startswith("batch-") and not Path(run).is_dir():
        from gauntlet.cli.commands.fleet import batch_status

        return batch_status(run)

    from gauntlet.engine.state.folders import find_runs, known_runs, read_runs
    from gauntlet.engine.state.overview import overview
    from gauntlet.fleet.sent_batches import sent_batches

    runs = find_runs(run) if run else read_runs(known_runs()[: None if everything else NEWEST])
    rows = [overview(folder, journal) for folder, journal in runs]
    if run:
        return Ending(rows[0]["status"], rows[0]["reason"], {**rows[0], "runs": rows}, lambda: _print(rows))
    batches = sent_batches()[: None if everything else NEWEST]
    fields = {"runs": rows, "batches": [batch.model_dump(mode="json") for batch in batches]}
    if not rows and not batches:
        return Ending(Status.CLEAN, "There are no runs yet. Try `gauntlet demo`.", fields)
    sent = [f"{batch.id}: {counted(batch.jobs, 'job')}; see `gauntlet status {batch.id}`" for batch in batches]
    return Ending(Status.CLEAN, f"{counted(len(rows), 'run')} listed.", fields, lambda: _print(rows, *sent))


def _print(rows: list[dict[str, Any]], *more: str) -> None:
    from gauntlet.cli.output.printing import COLOURS, print_copyable, print_lines

    for row in rows:
        state = "running" if row["live"] else row["status"].replace("_", " ")
        print_lines(f"{state:<8} {row['run']}  {row['mode']}  {row['path']}", style=COLOURS[row["status"]])
        print_lines(f"    why: {one_line(row['reason'], 300)}")
        print_lines(f"    {counted(row['calls'], 'call')}, cost {dollars(row['cost_usd'])}; last step: {row['step']}")
        if row["next_step"]:
            print_copyable("    go on:", row["next_step"])
    print_lines(*more)
