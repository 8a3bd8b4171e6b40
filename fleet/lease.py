"""One turn's hold on one job."""

import contextlib
import socket
import time
from collections.abc import Mapping

from gauntlet.core.status import GauntletError
from gauntlet.fleet.state import BUNDLE, JOB_STATE, RECEIPT, REPORT, JobState, StateRemote

_WAITS = (1, 2, 4, 8, 15, 30, 60, 60, 60)


class Superseded(Exception):
    def __init__(self) -> None:
        super().__init__("Another worker has this job now.")


class Lease:
    """One turn's hold on one job."""

    def __init__(self, state: StateRemote, number: int, turn: tuple[float, int]) -> None:
        self.state, self._number, self._name = state, number, f"job-{number:05}"
        while True:
            self.tip, self.standing = self._latest()
            if self.standing.is_over:
                return
            if self.standing.turn >= turn:
                raise Superseded
            try:
                fresh = {"turn": turn, "worker": socket.gethostname(), "status": None, "paused_until": None}
                self.save(dict.fromkeys((RECEIPT, REPORT, BUNDLE)), **fresh)
                return
            except Superseded:
                continue  # The worker before us got one more step in.

    def save(self, files: Mapping[str, bytes | None], **changes: object) -> None:
        """Returns only if this turn still has the job. An outage is waited out, since a paid call may be at stake."""
        standing = self.standing.model_copy(update=changes)
        commit = self.state.commit(self.tip, {**files, JOB_STATE: standing.model_dump_json().encode()})
        for wait in (*_WAITS, None):
            try:
                self.state.push(self._name, commit)
                break
            except GauntletError as error:
                with contextlib.suppress(GauntletError):
                    if self._latest()[0] not in (self.tip, commit):
                        raise Superseded from None
                if wait is None:
                    raise
                print(f"{error} Trying again in {wait} s.", flush=True)
                time.sleep(wait)
        self.tip, self.standing = commit, standing

    def _latest(self) -> tuple[str | None, JobState]:
        return self.state.job_states(self._name).get(self._number, (None, JobState()))
