"""Coding a plan: tasks run side by side, and are merged in an order that timing cannot change."""

import asyncio
import contextlib
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from gauntlet.agents.coder import Coder
from gauntlet.core.records.answers import Remedy, Task, Work
from gauntlet.engine.calls.caller import CallOptions, Reply
from gauntlet.engine.calls.roles import Split, consult
from gauntlet.engine.commits import History, commit_message
from gauntlet.engine.run import Replan, Run, finish_all
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import MERGE, Merged
from gauntlet.stages.locks import Locks
from gauntlet.verifier import is_lockfile


@dataclass(frozen=True)
class TaskDraft:
    before: str
    reply: Reply[Work]


class Coding:
    def __init__(self, run: Run, history: History, locks: Locks, offers: tuple[Remedy, ...]) -> None:
        self._run, self._history, self._locks, self._offers = run, history, locks, offers
        self._base = history.head
        self._drafts: dict[str, asyncio.Task[TaskDraft]] = {}
        self._landings: dict[str, asyncio.Task[str]] = {}
        self.built: list[Task] = []

    async def code(self, tasks: list[Task]) -> None:
        """`tasks` come after those that they need. A need that is not among them is built already."""
        previous = None
        for task in tasks:
            self._drafts[task.id] = asyncio.create_task(self._draft(task))
            self._landings[task.id] = previous = asyncio.create_task(self._land(task, previous))
        await finish_all(*self._drafts.values(), *self._landings.values())

    async def _draft(self, task: Task) -> TaskDraft:
        needs = [name for name in dict.fromkeys(task.needs) if name in self._drafts]
        start = self._base
        for name in needs:
            need = (await self._drafts[name]).reply.commit
            if start == self._base:
                start = need
            elif not (merged := await self._merge(start, need)):
                # Its needs clash with each other, so it waits until the history has settled them.
                return await self._write(task, await self._landings[max(needs, key=list(self._drafts).index)], 0)
            else:
                start = merged
        return await self._write(task, start, 0)

    async def _merge(self, one: str, other: str) -> str | None:
        async def merge() -> Merged:
            return Merged(**(await asyncio.to_thread(self._run.store.merge, one, other))._asdict())

        merged = await self._run.journal.once(MERGE, keys.merge(one, other), merge)
        return None if merged.conflicts else self._run.commit("needs", [one, other], lambda: merged.tree)

    async def _write(self, task: Task, start: str, redo: int, *, may_split: bool = True) -> TaskDraft:
        coder = Coder(task, sorted(self._locks.files))
        manner = CallOptions(redo=redo, dependencies=tuple(task.dependencies))
        offers: tuple[Remedy, ...] = (*self._offers, "split_task") if may_split else self._offers
        try:
            return TaskDraft(start, await consult(self._run, coder, start, manner, offers))
        except Split as split:
            commit, replies = split.commit, []
            for part in split.subtasks:
                needs = {"id": f"{task.id}.{part.id}", "dependencies": task.dependencies + part.dependencies}
                replies.append((await self._write(part.model_copy(update=needs), commit, redo, may_split=False)).reply)
                commit = replies[-1].commit
            summary = "\n".join(reply.answer.summary for reply in replies)
            appeals = [appeal for reply in replies for appeal in reply.answer.appeals]
            return TaskDraft(start, replace(replies[-1], answer=Work(summary=summary, appeals=appeals)))

    async def _land(self, task: Task, previous: asyncio.Task[str] | None) -> str:
        if previous:
            with contextlib.suppress(Replan):  # Tasks that were finished are kept for the next plan.
                await previous
        run, draft = self._run, await self._drafts[task.id]
        while True:
            after, undone = await self._locks.settle(draft.reply, draft.before)
            merged = await self._apply(draft.before, after)
            if not merged.conflicts:
                break
            run.notice(f"{task.id} clashed with an earlier task in {', '.join(merged.conflicts)}, and was done again.")
            draft = await self._write(task, self._history.head, redo=1)
        message = commit_message(draft.reply.answer, task.title)
        await self._history.advance(merged.tree, message)
        self._history.record(draft.reply, draft.before, after, message, label=task.id, undone=undone)
        self.built.append(task)
        return self._history.head

    async def _apply(self, before: str, after: str) -> Merged:
        run, head = self._run, self._history.head

        async def apply() -> Merged:
            tree, conflicts = await asyncio.to_thread(run.store.apply, before, after, head)
            if not all(map(is_lockfile, conflicts)):
                return Merged(tree=tree, conflicts=conflicts)
            lockfiles = [path for path in run.store.changes(before, after) if is_lockfile(path)]
            theirs = run.store.changes(before, head) if lockfiles else {}
            # Even when git can merge two edits of a lockfile, the result need not be a valid one.
            if both := {path: theirs[path][1] for path in lockfiles if path in theirs}:
                unlocked = run.store.commit(run.store.edited(tree, both), [head], "Before relocking")
                tree = await run.verifier.dependencies.relock(
                    unlocked, sorted({str(PurePosixPath(path).parent) for path in both})
                )
            return Merged(tree=tree, conflicts=[path for path in conflicts if path not in both])

        return await run.journal.once(MERGE, keys.merge(before, after, head), apply)
