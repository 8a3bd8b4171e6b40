"""One question to one role: asked once, journalled, and validated."""

import asyncio
import contextlib
import json
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic

from gauntlet.agents.base import A, Agent, InvalidAnswer, quoted
from gauntlet.core.records.calls import Call, Route, Step
from gauntlet.core.repo.worktrees import Worktree
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import CallSettings
from gauntlet.core.status import GauntletError, Stop
from gauntlet.core.text import one_line
from gauntlet.engine.calls.edits import commit_edits
from gauntlet.engine.calls.excerpts import file_map
from gauntlet.engine.calls.limits import Budget, Slots
from gauntlet.engine.state.entries import CALL, LOST_CALL
from gauntlet.runtimes.base import ErrorKind, Meter, ModelError, Request

if TYPE_CHECKING:
    from gauntlet.engine.run import Run

_OWN_LIMITS = (ErrorKind.TURN_LIMIT, ErrorKind.TIME_LIMIT, ErrorKind.SPEND_LIMIT)
_SHARE_SPENT = "its share of the budget is spent"


@dataclass(frozen=True)
class CallOptions:
    """How a question is put."""

    redo: int = 0
    limits: CallSettings | None = None
    """A round's own. Reaching one of them ends the attempt with OverLimit."""
    escalated: bool = False
    dependencies: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()

    def telling(self, follow_up: str) -> "CallOptions":
        return replace(self, follow_ups=(*self.follow_ups, follow_up))


@dataclass(frozen=True)
class Reply(Generic[A]):
    answer: A
    step: Step
    commit: str
    """With an author's edits."""


class OverLimit(Exception):
    def __init__(self, call: Call) -> None:
        super().__init__(f"{call.step.name} was cut short ({call.fault}).")
        self.commit = call.after or call.before


class Caller:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self._slots = Slots(run.settings.jobs)
        self._budget = Budget(run.settings, run.journal.all(CALL) + run.journal.all(LOST_CALL))
        self._attempts: Counter[tuple[str, str, int]] = Counter()
        self._stopped: Stop | None = None

    async def ask(self, agent: Agent[A], commit: str, manner: CallOptions) -> Reply[A]:
        """An unusable answer gets one repair. After that the run stops, and a resume gets two more tries."""
        failures, asked = 0, manner
        while True:
            step = self._next_step(agent, commit, manner.redo)
            journalled = self._run.journal.get(CALL, step.key)
            call = journalled or await self._call(agent, step, commit, asked)
            commit = call.after or commit
            if call.fault == _SHARE_SPENT:  # No fault of the call's. It gets a larger share, or the run pauses.
                asked = self._going_on(asked, step)
                continue
            hit_own_limit = call.fault.startswith(_OWN_LIMITS)
            if hit_own_limit and manner.limits:
                raise OverLimit(call)
            if call.fault:
                setting = "`call`" if hit_own_limit else "its model or `max_output_tokens`"
                problem, remedy = f"was cut short ({call.fault})", f"Change {setting} in a --config file, and resume."
                asked = replace(manner, escalated=manner.escalated or not hit_own_limit)
                asked = asked.telling(f"It {problem}. Any edits are still in place. Finish in fewer, smaller steps.")
            else:
                try:
                    return Reply(agent.parse(call.answer), step, commit)
                except InvalidAnswer as invalid:
                    problem, remedy = f"gave an unusable answer ({one_line(str(invalid), 500)})", "Resume to ask again."
                    asked = manner.telling(
                        f"Your answer was refused:\n{quoted(str(invalid), 2000)}\nIt was:\n"
                        f"{quoted(str(call.answer), 40_000)}\nAny edits are kept. Give the whole answer again."
                    )
            failures += 1
            if not journalled and failures % 2 == 0:
                self._stopped = GauntletError(f"On its second try too, {step.name} {problem}.", remedy)
                raise self._stopped

    def _going_on(self, manner: CallOptions, step: Step) -> CallOptions:
        """After a call has used up its share. A round has only what is left of its own cap."""
        if limits := manner.limits:
            lost = [call for call in self._run.journal.all(LOST_CALL) if call.step == step]
            spent = next((call.cost_usd or 0 for call in reversed(lost) if call.fault == _SHARE_SPENT), 0)
            limits = limits.model_copy(update={"max_budget_usd": limits.max_budget_usd - spent})
        return replace(manner, limits=limits).telling("You were interrupted. Any edits are still in place. Go on.")

    def _next_step(self, agent: Agent[A], commit: str, redo: int) -> Step:
        """The step's next attempt, passing over any that was journalled for another tree."""
        tree_of = self._run.store.tree_of
        while True:
            self._attempts[counter := (agent.role, agent.label, redo)] += 1
            step = Step(role=agent.role, label=agent.label, attempt=self._attempts[counter], redo=redo)
            call = self._run.journal.get(CALL, step.key)
            if not call or call.before == commit or tree_of(call.before) == tree_of(commit):
                return step

    async def _call(self, agent: Agent[A], step: Step, commit: str, manner: CallOptions) -> Call:
        async with (
            self._slots.take(agent.writes),
            self._budget.queue(step),
            self._run.worktrees.open(commit) as worktree,
        ):
            if self._stopped:
                raise self._stopped
            tries: list[Call] = []
            answer = None
            try:
                request = await self._request(agent, step, worktree, manner)
                answer = await self._run.dispatcher.call(request, partial(self._meter, request, tries))
            except ModelError:
                pass  # The last try names it.
            except Stop as stop:
                self._stopped = stop
                raise
            # Nothing is awaited from here to the journal, so Ctrl-C cannot lose a finished call.
            call = tries[-1]
            try:
                after = commit_edits(self._run, worktree, step) if agent.writes else ""
            except (GauntletError, OSError) as error:
                if not call.fault:
                    self._run.journal.add(LOST_CALL, call.model_copy(update={"fault": one_line(str(error), 300)}))
                raise
            # A try that was cut short has its cost among the lost calls already.
            cost = 0 if call.fault else call.cost_usd
            result = {"answer": _relative(answer, worktree.path), "before": commit, "after": after, "cost_usd": cost}
            return self._run.journal.put(CALL, step.key, call.model_copy(update=result))

    async def _request(self, agent: Agent[A], step: Step, worktree: Worktree, manner: CallOptions) -> Request:
        run, commit = self._run, worktree.commit
        files, commands = await asyncio.gather(
            asyncio.to_thread(file_map, run.store, commit), run.verifier.describe(commit)
        )
        checks = [f"{each.kind} (in {each.project}): {each.command}" for each in commands]

        async def equip() -> Sandbox:
            equipped = await run.verifier.dependencies.equip(worktree, manner.dependencies)
            worktree.set_up = set(await asyncio.to_thread(worktree.leftovers))
            return equipped

        sandbox = run.sandbox.allowing(readable=(worktree.path, *worktree.readable))
        if agent.writes:
            with run.verifying(f"set-up for {step.name}"):
                sandbox = await equip()

        async def reset() -> None:
            await run.worktrees.reset(worktree)
            if agent.writes:
                await equip()

        return Request(
            step=step,
            system=agent.system(run.situation),
            prompt=run.scanner.redact(agent.brief(run.situation, files, checks, list(manner.follow_ups))),
            answer_type=agent.answers,
            worktree=worktree.path,
            tree=run.store.tree_of(commit),
            writes=agent.writes,
            sandbox=sandbox,
            limits=manner.limits or run.settings.call,
            escalated=manner.escalated,
            reset=reset,
        )

    @contextlib.asynccontextmanager
    async def _meter(self, request: Request, tries: list[Call], route: Route) -> AsyncIterator[Meter]:
        """One try on one runtime. However it ends, what it used is counted."""
        wanted = request.limits.max_budget_usd
        async with self._budget.hold(route, wanted, request.step) as allowed:
            meter, started, fault = Meter(allowed), time.time(), "interrupted"
            try:
                with self._run.progress.activity(request.step.name, lambda: meter.cost_usd) as show:
                    meter.show = self._redacting(show)
                    show(f"asking {route.model}")
                    yield meter
                fault = ""
                self._slots.widen()
            except ModelError as trouble:
                had_less = allowed < wanted and 0 < (meter.cost_usd or 0) < wanted
                is_share = had_less and trouble.kind is ErrorKind.SPEND_LIMIT
                fault = _SHARE_SPENT if is_share else one_line(str(trouble), 300)
                if trouble.kind is ErrorKind.RATE_LIMITED:
                    self._slots.narrow()
                raise
            finally:
                call = Call(
                    step=request.step,
                    route=route,
                    started=started,
                    seconds=round(time.time() - started, 3),
                    tokens=meter.tokens,
                    cost_usd=meter.cost_usd,
                    prompt_bytes=len((request.system + request.prompt).encode(errors="replace")),
                    fault=fault,
                )
                tries.append(call)
                self._budget.charge(call)
                if fault:
                    self._run.journal.add(LOST_CALL, call)

    def _redacting(self, show: Callable[[str], None]) -> Callable[[str], None]:
        return lambda action: show(self._run.scanner.redact(action))


def _relative(answer: object, worktree: Path) -> object:
    """Agents' tools deal in absolute paths, and a finding that names no file of the project would be dismissed."""
    prefix = json.dumps(f"{worktree}{os.sep}")[1:-1]
    return json.loads(json.dumps(answer).replace(prefix, ""))
