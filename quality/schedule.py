"""Running rounds ahead of each other while keeping the result that strict order would give.

Drafts are written side by side on the newest tree, then stacked in the rounds' order. Each is judged where it lies,
and the stack is settled from the bottom. A draft is written again if a round below it changed one of its files, and
a failure sends everything above it back to be stacked and judged anew.
"""

import asyncio
import itertools
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from gauntlet.checks.scanners.analyzers import Analysis
from gauntlet.core.journal import Journal
from gauntlet.core.repo.store import Store
from gauntlet.core.status import Stop
from gauntlet.engine.calls.roles import Roles
from gauntlet.engine.commit_messages import commit_message
from gauntlet.engine.commits import Commits
from gauntlet.engine.notices import notify
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import DRAFT_START
from gauntlet.engine.verification.journalled import JournalledVerifier
from gauntlet.quality.definitions import Round
from gauntlet.quality.drafts import RoundDraft, retry_draft, write_draft
from gauntlet.quality.gate import RoundGate, RoundVerdict
from gauntlet.quality.ledger import Ledger
from gauntlet.quality.round_logs import Attempt

TEST_ROUND = "audit-tests"
"""Its tests protect the rounds after it, so those wait until it is settled."""


@dataclass(frozen=True)
class Stacked:
    """A draft that has been committed on `parent`, and is being judged there."""

    draft: RoundDraft
    parent: str
    commit: str
    judging: asyncio.Task[RoundVerdict]


@dataclass(kw_only=True)
class Schedule:
    journal: Journal
    store: Store
    commits: Commits
    roles: Roles
    verifier: JournalledVerifier
    gate: RoundGate
    ledger: Ledger
    jobs: int
    _waiting: deque[Round] = field(default_factory=deque, init=False)
    _stack: deque[Stacked] = field(default_factory=deque, init=False)
    _drafts: dict[str, asyncio.Task[RoundDraft]] = field(default_factory=dict, init=False)
    _early_analyses: dict[str, asyncio.Task[list[Analysis]]] = field(default_factory=dict, init=False)
    _ahead: int = field(default=1, init=False)
    """How many rounds may be drafted at once. It falls to 1 after a collision, and then grows back."""
    _last_files: set[str] = field(default_factory=set, init=False)

    async def finish(self, rounds: Iterable[Round]) -> None:
        """Run the rounds until every one is settled, or one has stopped the run."""
        self._waiting.extend(rounds)
        self._ahead = self.jobs
        try:
            while (self._waiting or self._stack) and not self.ledger.is_stopped:
                self._start_drafts()
                self._analyze_ahead()
                await self._advance()
        except Stop:
            # Calls in flight have been paid for, and a resume will want them.
            judgings = [stacked.judging for stacked in self._stack]
            await asyncio.gather(*self._drafts.values(), *judgings, return_exceptions=True)
            raise

    @property
    def _top(self) -> str:
        return self._stack[-1].commit if self._stack else self.ledger.head

    async def _advance(self) -> None:
        """Wait for the verdict at the bottom of the stack or for the next draft, and deal with the first to come."""
        bottom = self._stack[0].judging if self._stack else None
        next_draft = self._drafts.get(self._waiting[0].name) if self._waiting else None
        awaited: list[asyncio.Task[object]] = [task for task in (bottom, next_draft) if task]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        # If the next draft has failed, the rounds below it are settled before its error ends the run.
        if bottom and (bottom.done() or (next_draft and next_draft.exception())):
            await self._settle(self._stack.popleft())
        else:
            await self._stack_next()

    def _start_drafts(self) -> None:
        if self._stack and self.jobs == 1:
            return
        if any(stacked.draft.round.name == TEST_ROUND for stacked in self._stack):
            return
        for round in itertools.islice(self._waiting, self._ahead):
            if round.name not in self._drafts:
                self._start_draft(round, self._last_redo(round))
            if round.name == TEST_ROUND:
                break

    def _last_redo(self, round: Round) -> int:
        """How many times an earlier session had begun this round again."""
        redo = 0
        while self.journal.has(DRAFT_START, keys.draft(round.name, redo + 1)):
            redo += 1
        return redo

    def _start_draft(self, round: Round, redo: int) -> None:
        start = self.journal.put(DRAFT_START, keys.draft(round.name, redo), self._top)
        analyses = self._early_analyses.pop(round.name, None)
        if redo or analyses is None:
            analyses = asyncio.create_task(self.verifier.analyze(round.analyzers, start))
        self._drafts[round.name] = asyncio.create_task(write_draft(self.roles, round, redo, start, analyses))

    def _analyze_ahead(self) -> None:
        """Run the next rounds' analyzers while the models are busy. Their findings are only hints, and may be stale."""
        if self._ahead == 1:
            return
        unstarted = [round for round in self._waiting if round.name not in self._drafts]
        for round in unstarted[: self._ahead]:
            if round.name not in self._early_analyses:
                analysis = self.verifier.analyze(round.analyzers, self._top)
                self._early_analyses[round.name] = asyncio.create_task(analysis)

    async def _stack_next(self) -> None:
        """Put the next round's draft on top of the stack, or have it written again if it does not fit there."""
        round = self._waiting[0]
        top = self._top
        draft = self._drafts[round.name].result()
        files = set(self.store.changes(draft.before, draft.after))
        tree = await self._tree_on_top(draft, files, top)
        if tree is None:
            notify(self.journal, f"{round.name} met an earlier round's changes, and was done again on top of them.")
            self._ahead = 1
            self._start_draft(round, draft.redo + 1)
            return
        if files.isdisjoint(self._last_files):
            self._ahead = min(self.jobs, self._ahead + 1)
        self._last_files = files
        self._waiting.popleft()
        self._stack.append(await self._commit_and_judge(draft, top, tree))

    async def _tree_on_top(self, draft: RoundDraft, files: set[str], top: str) -> str | None:
        """Return the tree of `top` with the draft's change. None if its author should have seen what is there now."""
        if draft.before != top and not files.isdisjoint(self.store.changes(draft.before, top)):
            return None
        # Finding nothing to do says little if the tree had a change that has since been dropped.
        if not files and not self.store.is_ancestor(draft.before, top):
            return None
        merge = await asyncio.to_thread(self.store.apply, draft.before, draft.after, top)
        return None if merge.conflicts else merge.tree

    async def _commit_and_judge(self, draft: RoundDraft, parent: str, tree: str) -> Stacked:
        round = draft.round
        message = commit_message(draft.work, prefix=round.commit_message_prefix) if draft.work else round.name
        landing = await self.commits.land(parent, tree, message)
        below = [stacked.commit for stacked in self._stack if stacked.commit != stacked.parent]
        earlier_tests = self.ledger.earlier_tests.followed_by(below)
        judging = asyncio.create_task(self.gate.judge(draft, parent, landing, earlier_tests))
        return Stacked(draft, parent, landing.commit, judging)

    async def _settle(self, stacked: Stacked) -> None:
        """Wait for a round's verdict, retry it as often as it allows, and enter it in the ledger."""
        verdict = await stacked.judging
        attempts = [Attempt(stacked.draft, verdict)]
        if verdict.failure:
            self._unstack_all()
        while verdict.failure and not verdict.final and len(attempts) <= stacked.draft.round.max_retries:
            draft = await retry_draft(self.roles, stacked.draft, stacked.parent, stacked.commit, verdict.detail)
            stacked = await self._commit_and_judge(draft, stacked.parent, self.store.tree_of(draft.after))
            verdict = await stacked.judging
            attempts.append(Attempt(draft, verdict))
        self.ledger.settle(attempts, stacked.commit)

    def _unstack_all(self) -> None:
        """Send every stacked round back to wait. Their drafts are kept."""
        while self._stack:
            stacked = self._stack.pop()
            stacked.judging.cancel()
            self._waiting.appendleft(stacked.draft.round)
