"""One worker's turn at one job, in a process of its own: claim it, clone it, run it, and leave the result."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.config import load_settings, merged
from gauntlet.core.journal import Kind
from gauntlet.core.paths import state_folder
from gauntlet.core.records.receipt import Receipt
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import GitError
from gauntlet.core.status import GauntletError, Status, Stop
from gauntlet.delivery.reports import render
from gauntlet.engine.options import Options
from gauntlet.engine.run import Run
from gauntlet.engine.state import entries
from gauntlet.fleet.checkpoints import Checkpoints, restore
from gauntlet.fleet.lease import Lease, Superseded
from gauntlet.fleet.messages import Turn
from gauntlet.fleet.state import BUNDLE, RECEIPT, REPORT, JobState, StateRemote, remote_git
from gauntlet.runtimes.base import ErrorKind
from gauntlet.runtimes.dispatch import UNKNOWN_RESET_SECONDS

RunCommand = Callable[[list[str], dict[str, Path], Path | None, Callable[[Options], Options]], Receipt]
"""Runs a command line, given where its files are, the run to resume if there is one, and a change to its options."""

# Any other entry costs nothing to settle again, and travels with the next of these.
# A push follows RESULT, USER_HAS or a sitting's first save with no other step between, so those are its fence.
_SAVED_AT_ONCE = (entries.CALL, entries.LOST_CALL, entries.RESULT, entries.USER_HAS, entries.DELIVERY)
_LIMITS = (ErrorKind.USAGE_LIMIT, ErrorKind.RATE_LIMITED)


def _clone(repo: str, parent: Path) -> Checkout:
    words: list[str] = re.findall(r"\w[\w.-]*", repo.removesuffix("/").removesuffix(".git"))
    root = parent / (words[-1] if words else "project")
    try:
        remote_git(parent)("clone", "--quiet", "--origin=origin", "--", repo, str(root))
    except GitError as error:
        raise GauntletError(f"{error}.", "Check `repo`, and the workers' right to read it.") from None
    git = remote_git(root)
    # So that --base can name any branch, and the run names its own after none of them.
    git("fetch", "--quiet", "--update-head-ok", "origin", "refs/heads/*:refs/heads/*")
    try:
        git("submodule", "update", "--quiet", "--init", "--recursive")
    except GitError as error:
        print(f"Going on without a submodule, which the tests may not need: {error}", flush=True)
    return Checkout.find(root)


class JobAttempt:
    def __init__(self, turn: Turn, rank: tuple[float, int], folder: Path) -> None:
        self._turn, self._folder = turn, folder
        self._lease = Lease(StateRemote(turn.state, turn.batch, folder), turn.number, rank)
        self._manifest = self._lease.state.manifest()
        self._job = self._manifest.jobs[turn.number - 1]
        self._checkpoints: Checkpoints | None = None
        self._began = time.time()

    def work(self, command: RunCommand) -> JobState:
        lease, work = self._lease, self._folder / "work"
        if lease.standing.is_over:
            return lease.standing
        try:
            work.mkdir()
            clone = _clone(self._job.repo, work) if self._job.repo else None
            os.chdir(clone.root if clone else work)  # Where a user would type the command.
            resumed = restore(lease, clone) if lease.standing.run else None
            receipt = command(self._job.args, self._write_files(), resumed, self._adjust)
        except Stop as stop:
            lease.save({}, status=stop.status, reason=SecretScanner(load_settings()).redact(str(stop)))
        else:
            self._finish(receipt.model_copy(update={"next_step": ""}))
        return lease.standing

    def _write_files(self) -> dict[str, Path]:
        places = {}
        for number, (name, text) in enumerate(self._manifest.files.items()):
            places[name] = self._folder / f"{number}-{Path(name).name}"
            places[name].write_text(text, encoding="utf-8")
        return places

    def _adjust(self, options: Options) -> Options:
        settings: dict[str, Any] = {"wait": False}  # Temporal's timer waits, and holds no worker meanwhile.
        if self._turn.allowance:
            settings |= {"budget_usd": self._turn.allowance, "budget_counts_subscriptions": True}
        shares_repo = self._job.repo and sum(job.repo == self._job.repo for job in self._manifest.jobs) > 1
        return replace(
            options,
            settings=merged(options.settings, settings),
            on_open=self._follow,
            note="" if self._lease.standing.run else options.note,
            branch_suffix=f"-job{self._turn.number}" if shares_repo else "",
        )

    def _follow(self, run: Run) -> None:
        checkpoints = self._checkpoints = Checkpoints(self._lease, run)

        def save(kind: Kind[Any] | None = None, value: object = None) -> None:
            try:
                if kind is None or kind in _SAVED_AT_ONCE:
                    checkpoints.save()
            except (Superseded, Stop) as error:
                # The engine would let the calls in flight finish, and they can no longer be kept.
                print(error, flush=True)
                os._exit(1)

        run.journal.listeners.append(save)
        save()

    def _finish(self, receipt: Receipt) -> None:
        files = {RECEIPT: receipt.model_dump_json(indent=1).encode(), REPORT: render(receipt, "html").encode()}
        ending = receipt.model_dump(include={"status", "reason", "branch", "commit"})
        ending["paused_until"] = self._limit_lifts(receipt) if receipt.status is Status.PAUSED else None
        if delivery := receipt.delivery:
            ending["pushed_to"] = delivery.pull_request or delivery.remote
        elif self._checkpoints and receipt.branch and receipt.commit and receipt.commit != receipt.base:
            git, since = self._checkpoints.folder.checkout.git, [f"^{receipt.base}"] if receipt.base else []
            bundle = git.run("bundle", "create", "--quiet", "-", f"refs/heads/{receipt.branch}", *since).stdout
            if self._checkpoints.may_send(receipt.commit):
                files[BUNDLE] = bundle
            else:
                kept = state_folder() / f"{self._turn.batch}-{self._turn.number}.bundle"
                kept.write_bytes(bundle)
                ending["status"] = Status.ERROR
                ending["reason"] = (
                    f"The run ended {receipt.status}, but it changed a file that already held a secret, so its result "
                    f"was not sent to the state remote. It is in {kept} on {self._lease.standing.worker}."
                )
        self._lease.save(files, **ending)

    def _limit_lifts(self, receipt: Receipt) -> float | None:
        """None if no provider's limit stopped this turn: then only the user can help."""
        if receipt.paused_until and receipt.paused_until > self._began:
            return receipt.paused_until
        calls = [call for call in receipt.calls if call.started > self._began]
        limited = {call.step.key for call in calls if call.fault.startswith(_LIMITS)}
        answered = {call.step.key for call in calls if not call.fault}
        return time.time() + UNKNOWN_RESET_SECONDS if limited - answered else None
