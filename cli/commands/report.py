"""The report command: writes a run's receipt in the format that its reader needs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gauntlet.cli.options import FILE, json_option
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import one_line

if TYPE_CHECKING:
    from gauntlet.core.journal import Journal
    from gauntlet.core.records.receipt import Receipt
    from gauntlet.engine.state.folders import RunFolder

# Each format, and the extension of its file.
FORMATS = {
    "html": "html",
    "markdown": "md",
    "sarif": "sarif",
    "junit": "xml",
    "github": "txt",
    "replay": "replay.json",
}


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
    text, default_path = _render_report(run, form)
    if output == Path("-"):
        fields = {"report": text}
        return Ending(Status.CLEAN, "The report is in `report`.", fields, lambda: click.echo(text.encode(), nl=False))
    path = (output or default_path.with_suffix(f".{FORMATS[form]}")).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="replace"))  # In place, since it may be a link, a pipe or a device.
    return Ending(Status.CLEAN, f"Wrote {path}", {"path": str(path)})


def _render_report(run: str, form: Any) -> tuple[str, Path]:
    """Return the report's text, and the path that it is written to by default, once given the format's extension."""
    from gauntlet.delivery.reports import render
    from gauntlet.engine.state.folders import find_runs
    from gauntlet.engine.state.to_receipt import latest_verify, receipt_of

    if Path(run).is_file():
        return _render_receipt_file(Path(run), form), Path(run)
    try:
        folder, journal = find_runs(run)[0]
    except GauntletError:
        # A folder that has only been verified has a receipt, but no run.
        if receipt_file := latest_verify(run):
            return _render_receipt_file(receipt_file, form), receipt_file
        raise
    receipt = receipt_of(folder, journal)
    if form == "replay":
        text = _render_replay_script(receipt, folder, journal)
    else:
        text = render(receipt, form)
    return text, folder.path / "report"


def _render_receipt_file(file: Path, form: Any) -> str:
    from gauntlet.delivery.recheck import read_receipt
    from gauntlet.delivery.reports import render

    if form == "replay":
        raise GauntletError("A receipt does not hold the agents' edits.", "Give the folder or id of a run.")
    return render(read_receipt(file), form)


def _render_replay_script(receipt: "Receipt", folder: "RunFolder", journal: "Journal") -> str:
    """Return a run's answers and edits as a script for --replay, with any secret taken out."""
    from gauntlet.cli.output.printing import print_lines
    from gauntlet.core.repo.store import Store
    from gauntlet.delivery.replay_export import replay_script
    from gauntlet.engine.state.entries import SESSION
    from gauntlet.engine.verify_only import scanner_for

    scanner = scanner_for(folder.checkout, journal.all(SESSION)[-1].settings)
    script, inexact_files = replay_script(receipt.calls, Store(folder.store_folder, folder.checkout), scanner.redact)
    if inexact_files:
        names = one_line(", ".join(inexact_files), 500)
        print_lines(f"A script holds plain text only, so these will not be as they were: {names}", stderr=True)
    return json.dumps(scanner.redact(script), indent=1)
