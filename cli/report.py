"""report: a run's receipt in the form that its reader needs."""

import json
from pathlib import Path
from typing import Any

import click

from ..core.status import GauntletError, Status
from .ending import Ending
from .options import FILE, json_option

EXTENSIONS = {
    "html": "html",
    "markdown": "md",
    "sarif": "sarif",
    "junit": "xml",
    "github": "txt",
    "replay": "replay.json",
}


@click.command()
@click.argument("run", default=".")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(EXTENSIONS)),
    default="html",
    help="`replay` gives a script for --replay.",
)
@click.option("--output", "-o", type=FILE, metavar="FILE", help="Write here, not beside the receipt. `-` is stdout.")
@json_option
def report(run: str, form: Any, output: Path | None) -> Ending:
    """Write the report of RUN: a workspace or repository, a run id, or a receipt file.

    \b
    Examples:
      gauntlet report workspace/todo-cli
      gauntlet report . --format sarif --output gauntlet.sarif
    """
    from ..core.files import write_atomically
    from ..delivery.receipts import read_receipt
    from ..delivery.reports import render
    from ..engine.folders import find_runs
    from ..engine.receipts import receipt_of

    if form == "replay":
        text, beside = _replay_script(run)
    elif Path(run).is_file():
        text, beside = render(read_receipt(Path(run)), form), Path(run).resolve()
    else:
        folder, journal = find_runs(run)[0]
        text, beside = render(receipt_of(folder, journal), form), folder.path / "report"
    if output == Path("-"):
        return Ending(
            Status.CLEAN, "The report is in `report`.", {"report": text}, lambda: click.echo(text.encode(), nl=False)
        )
    path = (output or beside.with_suffix(f".{EXTENSIONS[form]}")).resolve()
    write_atomically(path, text)
    return Ending(Status.CLEAN, f"Wrote {path}", {"path": str(path)})


def _replay_script(run: str) -> tuple[str, Path]:
    from ..core.store import Store
    from ..delivery.replay_export import replay_script
    from ..engine.entries import SITTING
    from ..engine.folders import find_runs
    from ..engine.receipts import receipt_of
    from ..engine.standalone import scanner_for

    if Path(run).is_file():
        raise GauntletError("A receipt does not hold the agents' edits.", "Give the run's folder or id.")
    folder, journal = find_runs(run)[0]
    script = replay_script(receipt_of(folder, journal), Store(folder.store_folder, folder.checkout))
    scanner = scanner_for(folder.checkout, journal.all(SITTING)[-1].settings)
    return json.dumps(scanner.redact(script), indent=1), folder.path / "report"
