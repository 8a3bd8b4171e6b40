"""The state remote: a git repository with one ref for a batch's manifest, and one for each of its jobs.

A job's ref only ever moves forward, so git's refusal of any other push is the compare-and-swap that fences workers.
"""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from gauntlet.core.records.base import Record
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import Git, GitError
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError, Status
from gauntlet.fleet.jobs import Manifest
from gauntlet.fleet.sent_batches import batch_folder

JOB_STATE, JOURNAL, PACKS = "job.json", "journal.jsonl", "packs/"
RECEIPT, REPORT, BUNDLE = "receipt.json", "report.html", "result.bundle"


class JobState(Record):
    """Who has a job, and how far it is."""

    turn: tuple[float, int] = (0, 0)
    """When Temporal scheduled the work, and which try this is. A later turn outranks an earlier one."""
    worker: str = ""
    run: str = ""
    status: Status | None = None
    """None until the turn has ended."""
    reason: str = ""
    branch: str | None = None
    commit: str | None = None
    pushed_to: str = ""
    cost_usd: float | None = 0
    spent_usd: float = 0
    """The part of the cost that is known."""
    paused_until: float | None = None

    @property
    def is_over(self) -> bool:
        return self.status in (Status.CLEAN, Status.FAILED, Status.NOT_REVIEWED)


def remote_git(folder: Path) -> Git:
    """With the user's configuration, for its credentials. A transfer that stalls fails, where git would wait."""
    return Git.of_user(folder).using(GIT_HTTP_LOW_SPEED_LIMIT="1", GIT_HTTP_LOW_SPEED_TIME="120")


class StateRemote:
    def __init__(self, address: str, batch: str, folder: Path) -> None:
        self.store = Store(folder / "state.git", Checkout(folder))
        self._address, self._refs = address, f"refs/gauntlet/{batch}/"
        self._git = remote_git(folder).using(GIT_DIR=self.store.path)

    def fetch(self, name: str = "") -> dict[str, str]:
        """The tips of the batch's refs whose names begin so. A pattern, since a ref that is missing is no fault."""
        pattern = f"{self._refs}{name}*"
        self._reach("fetch", "--quiet", "--no-tags", "--prune", "--", self._address, f"+{pattern}:{pattern}")
        listed = self.store.git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", pattern)
        return dict(line.split() for line in listed.splitlines())

    def commit(self, parent: str | None, files: Mapping[str, bytes | None]) -> str:
        tree = self.store.edited(parent or self.store.empty_tree, files)
        return self.store.commit(tree, [parent] if parent else [], f"Update {', '.join(files)}")

    def push(self, name: str, commit: str) -> None:
        self._reach("push", "--quiet", "--no-signed", "--", self._address, f"{commit}:{self._refs}{name}")

    def publish(self, manifest: Manifest) -> None:
        if not self.fetch("jobs"):
            try:
                self.push("jobs", self.commit(None, {"jobs.json": manifest.model_dump_json().encode()}))
            except GauntletError:
                if not self.fetch("jobs"):  # Someone else may have sent it at the same moment.
                    raise

    def manifest(self) -> Manifest:
        if not (tip := self.fetch("jobs").get("jobs")):
            raise GauntletError(
                f"The state remote has no {self._refs}jobs: the batch was never sent, or its file has changed since.",
                "Only budgets may change, so put any mended job in a file of its own. `gauntlet status` lists batches.",
            )
        return Manifest.model_validate_json(self.store.read(tip, "jobs.json") or b"")

    def job_states(self, name: str = "job-") -> dict[int, tuple[str, JobState]]:
        """Each job that has begun, with its tip."""
        tips = self.fetch(name)
        texts = self.store.read_many([f"{tip}:{JOB_STATE}" for tip in tips.values()])
        return {
            int(ref.removeprefix("job-")): (tip, JobState.model_validate_json(text))
            for (ref, tip), text in zip(tips.items(), texts, strict=True)
        }

    def _reach(self, *args: str) -> None:
        try:
            self._git(*args)
        except GitError as error:
            raise GauntletError(f"State remote: {error}", "Check `state`, and your right to push there.") from None


@contextlib.contextmanager
def open_local_copy(address: str, batch: str) -> Iterator[StateRemote]:
    """Kept between commands, so that each fetches only what is new."""
    with FileLock(batch_folder(batch) / "lock"):
        yield StateRemote(address, batch, batch_folder(batch))
