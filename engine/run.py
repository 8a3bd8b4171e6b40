"""A run in progress: the parts that every loop works with."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from gauntlet.agents.base import PromptContext
from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.journal import Journal
from gauntlet.core.processes.machine_faults import naming_shortages
from gauntlet.core.records.evidence import Pin, TestResult, Verification, Waiver
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.worktrees import Worktrees
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import Settings
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line
from gauntlet.engine.calls.caller import Caller
from gauntlet.engine.progress import Progress
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import COMMIT, NOTICE, STEERING, TEST_RUN, VERIFICATION, Start
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.steering import SteeringQueue
from gauntlet.engine.user_repo.branch import Branch
from gauntlet.runtimes.dispatch import Dispatcher
from gauntlet.verifier import Verifier

T = TypeVar("T")
# One verifier serves checks that run side by side, and each has its own line in the live view.
_show: ContextVar[Callable[[str], None]] = ContextVar("show", default=lambda action: None)


@dataclass
class Run:
    start: Start
    folder: RunFolder
    journal: Journal
    settings: Settings
    worktrees: Worktrees
    sandbox: Sandbox
    scanner: SecretScanner
    dispatcher: Dispatcher
    branch: Branch
    progress: Progress
    plan_only: bool
    learns: bool

    @property
    def store(self) -> Store:
        return self.worktrees.store

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(
            self.worktrees, self.settings.verify, self.sandbox, lambda action: _show.get()(action), self.scanner.redact
        )

    @cached_property
    def caller(self) -> Caller:
        return Caller(self)

    @cached_property
    def inbox(self) -> SteeringQueue:
        return SteeringQueue(self.journal)

    @cached_property
    def situation(self) -> PromptContext:
        return PromptContext(
            standards=self.start.standards,
            requirements=self.start.requirements,
            earlier_requirements=self.start.inherited.requirements,
            subfolder=self.start.subfolder,
            notes=[steering.note for steering in self.journal.all(STEERING) if steering.note],
        )

    def notice(self, text: str) -> None:
        """Tell the user, once, something that belongs in the receipt too."""
        self.journal.put(NOTICE, keys.notice(text), text)

    def commit(self, key: str, parents: Sequence[str], make_tree: Callable[[], str], message: str = "") -> str:
        """A commit whose id is the same after a resume."""
        key = keys.commit(key, parents)
        return self.journal.get(COMMIT, key) or self.journal.put(
            COMMIT, key, self.store.commit(make_tree(), parents, message or "Work in progress")
        )

    @contextlib.contextmanager
    def verifying(self, name: str) -> Iterator[None]:
        with self.progress.activity(name) as show, naming_shortages(self.worktrees.folder, self.store.path):
            token = _show.set(show)
            try:
                yield
            finally:
                _show.reset(token)

    async def verify(
        self, commit: str, base: str | None, waivers: Sequence[Waiver] = (), pins: Sequence[Pin] = (), *, probe: bool
    ) -> Verification:
        """Without `probe`, only the quick rules: R1, R4 and R5."""

        async def judge() -> Verification:
            with self.verifying("verifier"):
                judging = self.verifier.verify if probe else self.verifier.check
                verification = await judging(commit, base, waivers=waivers, pins=pins)
            # Not journalled: once the user has mended the cause, a resume must look again.
            for block in verification.blocks:
                is_outside = commit == base and (block.sandbox or block.ignored_file)
                if (block.needs_user or is_outside) and not block.unchecked:
                    raise GauntletError(self.scanner.redact(f"{one_line(block.title, 500).rstrip('.')}."), block.remedy)
            return verification

        return await self.journal.once(
            VERIFICATION, keys.verification(commit, base, probe, self.inbox.epoch, waivers, pins), judge
        )

    async def run_tests(self, commit: str, paths: Sequence[str], time: int = 1) -> list[TestResult]:
        """Run just these files. A second `time` is a second run, not the first one's result."""

        async def run() -> list[TestResult]:
            with self.verifying("reviewer's tests"):
                return await self.verifier.run_files(commit, paths)

        return await self.journal.once(TEST_RUN, keys.test_run(commit, time, paths), run)


class Replan(Exception):
    """The plan is at fault. The text says how."""


async def finish_all(*work: Awaitable[T]) -> list[T]:
    """Run side by side. If one fails, the others still finish, since a call in flight has been paid for."""
    results = await asyncio.gather(*work, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, Replan))
    return [result for result in results if not isinstance(result, BaseException)]
