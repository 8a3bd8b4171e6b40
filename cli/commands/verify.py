"""verify: the gate on its own, and the check of a receipt."""

from pathlib import Path
from typing import Any

import click

from gauntlet.cli.engine_options import options_from
from gauntlet.cli.options import FILE, verifier_options
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import GauntletError


@click.command()
@click.argument("path", type=FILE, default=".")
@click.option("--base", metavar="REF", help="Also require that this commit's tests still pass.")
@click.option("--waive", multiple=True, metavar="TEST", help="Its expected behaviour was changed on purpose.")
@click.option("--receipt", type=FILE, metavar="FILE", help="Check that the files and the evidence match this receipt.")
@verifier_options
def verify(path: Path, base: str | None, waive: tuple[str, ...], receipt: Path | None, **flags: Any) -> Ending:
    """Judge the files at PATH as they stand, with no model. Nothing there is changed.

    \b
    Examples:
      gauntlet verify .
      gauntlet verify . --base main --waive test_flat_fee
      gauntlet verify . --receipt receipt.json
    """
    from gauntlet.cli.output.printing import print_lines, print_verdict
    from gauntlet.cli.output.summary import ending_of
    from gauntlet.engine.verify_only import check_receipt, verify_path

    if receipt and (base is not None or waive):
        raise GauntletError("A receipt brings its own base and waivers.", "Leave out --base and --waive.")
    with options_from(flags) as options:
        if not receipt:
            return ending_of(verify_path(path, base, waive, options))
        check, fresh = check_receipt(path, receipt, options)

    def render() -> None:
        for title, lines in (
            ("Run again", check.rerun),
            ("Not run again", check.opinions),
            ("Differences", check.differences),
        ):
            print_lines(*([f"{title}:"] if lines else []), *(f"- {line}" for line in lines))
        print_verdict(check.status, check.reason)

    fields = {"rerun": check.rerun, "opinions": check.opinions, "differences": check.differences}
    return Ending(check.status, check.reason, {**fields, "receipt": fresh.file}, render)
