"""report: a run's receipt in the form that its reader needs."""

import json
from pathlib import Path
from typing import Any

import click

from gauntlet.cli.options import FILE, json_option
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import one_line

FORMATS = ("html", "markdown", "sarif", "junit", "github", "replay")
EXTENSIONS = {"markdown": "md", "junit": "xml", "github": "txt", "replay": "replay.json"}


@click.command()
@click.argument("run", default=".")
@click.option("--format", "form", type=click.Choice(FORMATS), default="html", help="`replay` is a script for --replay.")
@click.option("--output", "-o", type=FILE, metavar="FILE", help="Write here, not beside the receipt. `-` is stdout.")
@json_option
def report(run: str, form: Any, output: Path | None) -> Ending:
    """Write the report of RUN: a workspace or repository, a run id, or a receipt file.

    \b
    Examples:
      gauntlet report workspace/todo-cli
      gauntlet report . --format sarif --output gauntlet.sarif
    """
    text, beside = _rendered(run, form)
    if output == Path("-"):
        return Ending(
            Status.CLEAN, "The report is in `report`.", {"report": text}, lambda: click.echo(text.encode(), nl=False)
        )
    path = (output or beside.with_suffix(f".{EXTENSIONS.get(form, form)}")).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="replace"))  # In place, since it may be a link, a pipe or a device.
    return Ending(Status.CLEAN, f"Wrote {path}", {"path": str(path)})


def _rendered(run: str, form: Any) -> tuple[str, Path]:
    """The report, and the file that it belongs beside."""
    from gauntlet.cli.output.printing import print_lines
    from gauntlet.core.repo.store import Store
    from gauntlet.delivery.recheck import read_receipt
    from gauntlet.delivery.replay_export import replay_script
    from gauntlet.delivery.reports import render
    from gauntlet.engine.state.entries import SESSION
    from gauntlet.engine.state.folders import find_runs
    from gauntlet.engine.state.to_receipt import latest_verify, receipt_of
    from gauntlet.engine.verify_only import scanner_for

    if Path(run).is_file():
        if form == "replay":
            raise GauntletError("A receipt does not hold the agents' edits.", "Give the folder or id of a run.")
        return render(read_receipt(Path(run)), form), Path(run)
    try:
        folder, journal = find_runs(run)[0]
    except GauntletError:
        if file := latest_verify(run):
            return _rendered(str(file), form)
        raise
    receipt = receipt_of(folder, journal)
    if form != "replay":
        return render(receipt, form), folder.path / "report"
    scanner = scanner_for(folder.checkout, journal.all(SESSION)[-1].settings)
    script, inexact = replay_script(receipt.calls, Store(folder.store_folder, folder.checkout), scanner.redact)
    if inexact:
        names = one_line(", ".join(inexact), 500)
        print_lines(f"A script holds plain text only, so these will not be as they were: {names}", stderr=True)
    return json.dumps(scanner.redact(script), indent=1), folder.path / "report"
