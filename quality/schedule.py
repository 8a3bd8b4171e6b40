"""Running rounds ahead of each other while keeping the result that strict order would give.

Drafts are written side by side on the newest tree, then stacked in the rounds' order. Each is judged where it lies,
and the stack is settled from the bottom. A draft is written again if a round below it changed one of its files, and
a failure sends everything above it back to be stacked and judged anew.
"""

import asyncio
from collections import deque
from dataclasses import dataclass

from gauntlet.checks.scanners.analyzers import Analysis
from gauntlet.core.status import Stop
from gauntlet.engine.commits import commit_message, land
from gauntlet.engine.run import Run
from gauntlet.engine.verification.journalled import run_analyzers
from gauntlet.quality.definitions import Round
from gauntlet.quality.drafts import RoundDraft, RoundVerdict, judge, retry, write
from gauntlet.quality.ledger import DRAFT_START, Ledger

GUARD = "audit-tests"


@dataclass(frozen=True)
class Stacked:
    draft: RoundDraft
    parent: str
    commit: str
    judging: asyncio.Task[RoundVerdict]


class Schedule:
    def __init__(self, run: Run, ledger: Ledger, rounds: list[Round]) -> None:
        self._run, self._ledger = run, ledger
        self._waiting = deque(rounds)
        self._stack: deque[Stacked] = deque()
        self._drafts: dict[str, asyncio.Task[RoundDraft]] = {}
        self._analyses: dict[str, asyncio.Task[list[Analysis]]] = {}
        self._ahead = run.settings.jobs
        self._last_files: set[str] = set()
        self._turn = asyncio.Lock()

    async def finish(self) -> None:
        """Returns when every round is settled, or one has stopped the run."""
        try:
            while (self._waiting or self._stack) and not self._ledger.stopped:
                self._start_drafts()
                self._analyze_ahead()
                bottom = self._stack[0].judging if self._stack else None
                next_draft = self._drafts.get(self._waiting[0].name) if self._waiting else None
                ready: list[asyncio.Task[object]] = [task for task in (bottom, next_draft) if task]
                await asyncio.wait(ready, return_when=asyncio.FIRST_COMPLETED)
                if bottom and (bottom.done() or (next_draft and next_draft.exception())):
                    await self._settle(self._stack.popleft())
                else:
                    await self._stack_next()
        except Stop:
            # Calls in flight have been paid for, and a resume will want them.
            in_flight = [*self._drafts.values(), *(each.judging for each in self._stack)]
            await asyncio.gather(*in_flight, return_exceptions=True)
            raise

    @property
    def _top(self) -> str:
        return self._stack[-1].commit if self._stack else self._ledger.head

    def _stacked_commits(self) -> list[str]:
        return [stacked.commit for stacked in self._stack if stacked.commit != stacked.parent]

    def _start_drafts(self) -> None:
        # The guard's tests protect the rounds after it, so they wait until it is settled.
        if any(self._run.settings.jobs == 1 or each.draft.round.name == GUARD for each in self._stack):
            return
        for round in list(self._waiting)[: self._ahead]:
            if round.name not in self._drafts:
                begun = [key for key in self._run.journal.keys(DRAFT_START) if key.rpartition("~")[0] == round.name]
                self._start_draft(round, redo=max(0, len(begun) - 1))
            if round.name == GUARD:
                break

    def _start_draft(self, round: Round, redo: int) -> None:
        # Which tree was newest depends on timing, so it is journalled.
        start = self._run.journal.put(DRAFT_START, f"{round.name}~{redo}", self._top)
        early = self._analyses.pop(round.name, None)
        analyses = (
            early if early and not redo else asyncio.create_task(run_analyzers(self._run, round.analyzers, start))
        )
        self._drafts[round.name] = asyncio.create_task(write(self._run, round, redo, start, analyses))

    def _analyze_ahead(self) -> None:
        """For the rounds that come next, while the models are busy and the machine is not. They are only leads."""
        unstarted = [round for round in self._waiting if round.name not in self._drafts]
        for round in unstarted[: self._ahead] if self._ahead > 1 else ():
            if round.name not in self._analyses:
                self._analyses[round.name] = asyncio.create_task(run_analyzers(self._run, round.analyzers, self._top))

    async def _stack_next(self) -> None:
        store, round, top = self._run.store, self._waiting[0], self._top
        draft = self._drafts[round.name].result()
        files = set(store.changes(draft.before, draft.after))
        collides = draft.before != top and not files.isdisjoint(store.changes(draft.before, top))
        # Finding nothing to do says little if the tree had a change that has since been dropped.
        collides = collides or (not files and not store.is_ancestor(draft.before, top))
        merge = None if collides else await asyncio.to_thread(store.apply, draft.before, draft.after, top)
        if merge is None or merge.conflicts:
            self._run.notice(f"{round.name} met an earlier round's changes, and was done again on top of them.")
            self._ahead = 1
            self._start_draft(round, draft.redo + 1)
            return
        if files.isdisjoint(self._last_files):
            self._ahead = min(self._run.settings.jobs, self._ahead + 1)
        self._last_files = files
        self._waiting.popleft()
        self._stack.append(await self._place(draft, top, merge.tree))

    async def _place(self, draft: RoundDraft, parent: str, tree: str) -> Stacked:
        run, round, ledger = self._run, draft.round, self._ledger
        message = commit_message(draft.work, prefix=round.commit_message_prefix) if draft.work else round.name
        landing = await land(run, parent, tree, message)
        earlier = ledger.earlier_tests.followed_by(self._stacked_commits())
        judging = asyncio.create_task(
            judge(run, draft, parent, landing, list(ledger.excused), ledger.tolerated, earlier, self._turn)
        )
        return Stacked(draft, parent, landing.commit, judging)

    async def _settle(self, stacked: Stacked) -> None:
        run, round = self._run, stacked.draft.round
        attempts = [(stacked.draft, judgement := await stacked.judging)]
        if judgement.failure:
            self._waiting.extendleft(each.draft.round for each in reversed(self._stack))
            while self._stack:
                self._stack.pop().judging.cancel()
        while judgement.failure and not judgement.final and len(attempts) <= round.max_retries:
            draft = await retry(run, stacked.draft, stacked.parent, stacked.commit, judgement.detail)
            stacked = await self._place(draft, stacked.parent, run.store.tree_of(draft.after))
            attempts.append((draft, judgement := await stacked.judging))
        self._ledger.settle(round, attempts, stacked.commit)
