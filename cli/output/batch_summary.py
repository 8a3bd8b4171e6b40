"""The last screen of a batch."""

from pathlib import Path
from typing import TYPE_CHECKING

from gauntlet.cli.output.ending import Ending
from gauntlet.core.text import dollars, one_line

if TYPE_CHECKING:
    from gauntlet.fleet.overview import Overview


def batch_ending(overview: "Overview", jobs_file: Path | None = None) -> Ending:
    def render() -> None:
        from gauntlet.cli.output.printing import print_copyable, print_lines, print_table, print_verdict
        from gauntlet.fleet.sent_batches import resume_command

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
