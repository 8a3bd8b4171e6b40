"""The program that a fleet worker starts for each turn at a job."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gauntlet.cli.engine_options import options_from
from gauntlet.cli.job_arguments import parse_job
from gauntlet.core.status import Stop

if TYPE_CHECKING:
    from gauntlet.core.records.receipt import Receipt
    from gauntlet.engine.options import Options


def _run_job(
    args: list[str], files: dict[str, Path], resumed: Path | None, adjust: Callable[["Options"], "Options"]
) -> "Receipt":
    from gauntlet import api
    from gauntlet.delivery.recheck import read_receipt
    from gauntlet.fleet.jobs import with_files_at

    with parse_job(args) as context:
        context.obj = adjust
        context.params = with_files_at(context.params, files)
        if not resumed:
            return read_receipt(Path(context.command.invoke(context).fields["receipt"]))
        with options_from(context.params) as options:
            return api.resume(resumed, options=options)


def _take_turn() -> None:
    from gauntlet.fleet.lease import Superseded
    from gauntlet.fleet.messages import Turn
    from gauntlet.fleet.state import JOB_STATE
    from gauntlet.fleet.turn import JobAttempt

    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # The worker logs stdout, and the run shows itself on stderr.
    folder, (turn, scheduled, attempt) = Path.cwd(), json.load(sys.stdin)
    try:
        standing = JobAttempt(Turn(**turn), (scheduled, attempt), folder).work(_run_job)
    except (Superseded, Stop) as error:
        sys.exit(str(error))
    (folder / JOB_STATE).write_text(standing.model_dump_json(), encoding="utf-8")


if __name__ == "__main__":
    _take_turn()
