"""A batch at a glance: a row for each job, read from the state remote, and the page that shows them."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from gauntlet.core.files import remove, write_atomically
from gauntlet.core.records.base import Record
from gauntlet.core.status import Status
from gauntlet.core.text import command_line, counted
from gauntlet.delivery.templating import environment
from gauntlet.fleet.sent_batches import batch_folder
from gauntlet.fleet.state import BUNDLE, RECEIPT, REPORT, JobState, StateRemote, open_local_copy

_WORST_FIRST = (Status.ERROR, Status.FAILED, Status.PAUSED, Status.NOT_REVIEWED, Status.CLEAN)


class JobRow(Record):
    job: int
    repo: str | None
    status: str
    """A run's status, or `running` or `waiting`."""
    reason: str
    branch: str | None
    commit: str | None
    pushed_to: str
    cost_usd: float | None
    receipt: str | None
    fetch: str | None
    """For a result that was not pushed, the command that gets it."""


class Overview(Record):
    batch: str
    status: Status
    reason: str
    live: bool
    cost_usd: float | None
    page: str
    jobs: list[JobRow]


def read_overview(batch: str, address: str, stopped: str, lost: Collection[int]) -> Overview:
    """`stopped` is why any job is unfinished, or empty while the batch runs. No worker could finish the `lost` jobs."""
    folder, rows = batch_folder(batch), []
    with open_local_copy(address, batch) as state:
        jobs, job_states = state.manifest().jobs, state.job_states()
        for number, job in enumerate(jobs, 1):
            tip, standing = job_states.get(number, ("", JobState()))
            place = folder / str(number)
            if standing.status:
                _copy_results(state, tip, place)
            status, reason = _describe(standing, stopped, number in lost)
            bundle, branch = str(place / BUNDLE), standing.branch
            clone = ["clone", f"--branch={branch}", bundle, f"job-{number}"]
            fetch = ["fetch", bundle, f"{branch}:{branch}"] if job.repo else clone
            row = JobRow(
                job=number,
                repo=job.repo,
                status=status,
                reason=reason,
                receipt=str(place / RECEIPT) if standing.status and (place / RECEIPT).exists() else None,
                fetch=command_line("git", *fetch) if standing.status and (place / BUNDLE).exists() else None,
                **standing.model_dump(include={"branch", "commit", "pushed_to", "cost_usd"}),
            )
            rows.append(row)
    counts, costs = Counter(row.status for row in rows), [row.cost_usd for row in rows]
    tally = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.most_common())
    overview = Overview(
        batch=batch,
        status=next(status for status in _WORST_FIRST if counts[status]) if stopped else Status.PAUSED,
        reason=f"{counted(len(rows), 'job')}: {tally}.",
        live=not stopped,
        cost_usd=None if None in costs else round(sum(filter(None, costs)), 6),
        page=str(folder / "batch.html"),
        jobs=rows,
    )
    write_atomically(Path(overview.page), environment(html=True).get_template("batch.html.j2").render(b=overview))
    return overview


def _describe(standing: JobState, stopped: str, is_lost: bool) -> tuple[str, str]:
    if standing.status and (stopped or not standing.paused_until):
        return standing.status.value, standing.reason
    if stopped:
        return ("error", "No worker could see it through. Their logs say why.") if is_lost else ("paused", stopped)
    if standing.worker and not standing.status:
        return "running", f"On {standing.worker}."
    return "waiting", standing.reason


def _copy_results(state: StateRemote, tip: str, place: Path) -> None:
    marker = place / f".{tip}"
    if marker.exists():
        return
    remove(place)
    place.mkdir()
    for name in (RECEIPT, REPORT, BUNDLE):
        if content := state.store.read(tip, name):
            (place / name).write_bytes(content)
    marker.touch()
