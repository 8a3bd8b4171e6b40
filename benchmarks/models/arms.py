"""The two ways of doing a task: one agent alone, and the whole pipeline."""

import contextlib
import json
import os
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from scoring import Task, write_files

from gauntlet.core.journal import Journal
from gauntlet.core.paths import cache_folder
from gauntlet.core.processes import process
from gauntlet.core.records.calls import Call, Route, Step
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import Git
from gauntlet.core.repo.staging import stage
from gauntlet.core.repo.store import FILE_MODE, Store
from gauntlet.core.repo.worktrees import Worktrees, scratch_folder
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import Settings
from gauntlet.core.status import GauntletError, Paused
from gauntlet.engine.state.entries import CALL, LOST_CALL
from gauntlet.engine.state.folders import runs_in
from gauntlet.runtimes.base import ErrorKind, Meter, ModelError, Request
from gauntlet.runtimes.dispatch import Dispatcher
from gauntlet.verifier import Verifier

LONGEST_RUN_SECONDS = 6 * 3600
ALONE = """\
You are a careful software engineer, working alone in a copy of a project. Do all that the task asks. Write tests, run
them and review your own work before you finish. Nobody will answer questions, and your commands have no network. Leave
git alone. Then say truthfully whether the work is complete and correct."""
_PROVIDERS_FAULTS = (
    ErrorKind.OVERLOADED,
    ErrorKind.RATE_LIMITED,
    ErrorKind.REJECTED,
    ErrorKind.USAGE_LIMIT,
    "interrupted",
)


class Claim(BaseModel):
    summary: str
    complete: bool = Field(description="True only if the work is finished and you believe that it is correct.")


@dataclass
class Outcome:
    status: str
    reason: str
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Attempt:
    """One arm on one task. Its folder holds all that a resume needs, and its own lessons, so no task helps another."""

    task: Task
    folder: Path
    settings: Settings
    replay: Path | None

    @property
    def project(self) -> Path:
        return self.folder / "workspace" / self.task.name

    def calls(self) -> list[Call]:
        """Every try so far, finished or not, in the order in which they ended."""
        journals = [Journal(self.folder / "alone.jsonl"), *self._runs()]
        calls = [call for journal in journals for call in journal.all(LOST_CALL)]
        calls += [call for journal in journals for call in journal.all(CALL) if not call.fault]
        return sorted(calls, key=lambda call: call.started + call.seconds)

    async def alone(self) -> Outcome:
        self._commit_start()
        store, step = self._store(), Step(role="coder", label="alone")
        sandbox = Sandbox.create(self.settings.sandbox, key_variables=self.settings.key_variables())
        dispatcher = Dispatcher(self.settings, lambda message: None, self.replay)
        with scratch_folder() as scratch:
            pool = Worktrees(store, scratch)
            async with pool.open(store.checkout.resolve("HEAD")) as worktree:
                request = Request(
                    step=step,
                    system=ALONE,
                    prompt=self.task.brief,
                    answer_type=Claim,
                    worktree=worktree.path,
                    tree=store.tree_of(worktree.commit),
                    writes=True,
                    sandbox=await Verifier(pool, self.settings.verify, sandbox).dependencies.equip(worktree),
                    limits=self.settings.call,
                    reset=partial(pool.reset, worktree),
                )
                try:
                    claim = Claim.model_validate(await dispatcher.call(request, partial(self._meter, step)))
                    status, reason = "clean" if claim.complete else "failed", claim.summary
                except ModelError as fault:
                    status, reason = "error", f"It was cut short ({fault})."
                except ValidationError:
                    status, reason = "error", "It gave no usable answer."
                return Outcome(status, reason, _files(store, stage(worktree).tree))

    async def pipeline(self) -> Outcome:
        write_files(self.folder, {"task.md": self.task.brief, "config.json": self.settings.model_dump_json()})
        if self._runs():
            command = ["--resume", str(self.project)]
        elif self.task.start:
            self._commit_start()
            command = ["refactor", str(self.project), "--requirements-file", "task.md"]
        else:
            command = ["build", "--requirements-file", "task.md", "--name", self.task.name]
        command += ["--config", "config.json", "--json", *(["--replay", str(self.replay)] if self.replay else [])]
        printed: list[str] = []
        started = time.time()
        done = await process.run(
            [str(Path(sys.executable).with_name("gauntlet")), *command],
            cwd=self.folder,
            env={**os.environ, "GAUNTLET_HOME": str(self.folder / "home"), "GAUNTLET_CACHE": str(cache_folder())},
            timeout=LONGEST_RUN_SECONDS,
            on_line=printed.append,
        )
        write_files(self.folder, {"progress.log": done.output})
        if not printed:
            raise GauntletError("Gauntlet gave no result.", f"See {self.folder / 'progress.log'}.")
        ended, calls = json.loads("\n".join(printed)), self.calls()
        last_faults = {call.step.key: call.fault for call in calls if call.started >= started}
        was_cut_off = not calls or any(fault.startswith(_PROVIDERS_FAULTS) for fault in last_faults.values())
        if ended["status"] in ("paused", "error") and was_cut_off:
            raise Paused(ended["reason"])  # Neither the model's doing nor the pipeline's, so it is not scored.
        files = _files(self._store(), ended["commit"]) if ended.get("commit") else {}
        return Outcome(ended["status"], ended["reason"], files)

    @contextlib.asynccontextmanager
    async def _meter(self, step: Step, route: Route) -> AsyncIterator[Meter]:
        left = self.settings.budget_usd - sum(call.cost_usd or 0 for call in self.calls())
        if left <= 0:
            raise ModelError(ErrorKind.SPEND_LIMIT, "earlier tries used the budget")
        meter, started, fault = Meter(left), time.time(), "cut short"
        try:
            yield meter
            fault = ""
        finally:
            seconds, tokens, cost = time.time() - started, meter.tokens, meter.cost_usd
            call = Call(
                step=step, route=route, started=started, seconds=seconds, tokens=tokens, cost_usd=cost, fault=fault
            )
            Journal(self.folder / "alone.jsonl").add(LOST_CALL if fault else CALL, call)

    def _runs(self) -> list[Journal]:
        found = runs_in(Checkout.find(self.project)) if (self.project / ".git").exists() else []
        return [journal for _, journal in found]

    def _store(self) -> Store:
        return Store(self.folder / "attempts.git", Checkout.find(self.project))

    def _commit_start(self) -> None:
        write_files(self.project, self.task.start)
        git = Git.of_engine(self.project / ".git").using(self.project, GIT_WORK_TREE=self.project)
        git("init", "--quiet", "--initial-branch=main")
        git("add", "--all")
        git("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "commit", "--allow-empty", "-mStart")


def _files(store: Store, tree: str) -> dict[str, str]:
    entries = {name: entry.id for name, entry in store.entries(tree).items() if entry.mode in (FILE_MODE, "100755")}
    blobs = store.read_many(list(entries.values()))
    return {name: blob.decode(errors="replace") for name, blob in zip(entries, blobs, strict=True)}
