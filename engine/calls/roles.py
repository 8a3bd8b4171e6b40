"""Asking a role, and carrying out the Weakness Router's remedy whenever it reports a gap."""

from dataclasses import replace
from typing import TypeVar

from gauntlet.agents.base import Agent, quoted
from gauntlet.agents.weakness_router import WeaknessRouter
from gauntlet.core.records.answers import Answer, Remedy, Routing, Task, Work
from gauntlet.core.records.receipt import Decision
from gauntlet.engine.calls.caller import CallOptions, Reply
from gauntlet.engine.run import Replan, Run
from gauntlet.engine.state.entries import DECISION

A = TypeVar("A", bound=Answer)
MAX_REMEDIES = 3
MAX_INSTALLS = 3
_ALWAYS: tuple[Remedy, ...] = ("supply_context", "record_assumption", "stronger_model", "ask_user")
_PLAINLY = CallOptions()


class Split(Exception):
    def __init__(self, subtasks: list[Task], commit: str) -> None:
        self.subtasks, self.commit = subtasks, commit


async def consult(
    run: Run, agent: Agent[A], commit: str, manner: CallOptions = _PLAINLY, offers: tuple[Remedy, ...] = ()
) -> Reply[A]:
    """A finished answer. A caller that `offers` split_task or replan must catch Split or Replan."""
    tried: list[str] = []
    installs = 0
    while True:
        reply = await run.caller.ask(agent, commit, manner)
        answer, commit = reply.answer, reply.commit
        asked_for = answer.dependencies if isinstance(answer, Work) else []
        wanted = [each for each in asked_for if each not in manner.dependencies]
        if wanted and installs < MAX_INSTALLS:
            installs += 1
            manner = replace(manner, dependencies=(*manner.dependencies, *wanted))
            manner = manner.telling("Your edits are in place, and what you asked for was installed if it could be.")
            continue
        if not answer.gap:
            return reply

        question = answer.gap.question
        if len(tried) < MAX_REMEDIES:
            router = WeaknessRouter(reply.step.name, answer.gap, [*_ALWAYS, *offers], list(tried))
            routing = (await run.caller.ask(router, commit, CallOptions(redo=manner.redo))).answer
        else:
            routing = Routing(remedy="ask_user", text=question)
        decision = Decision(asked_by=reply.step.name, question=question, remedy=routing.remedy, text=routing.text)
        run.journal.put(DECISION, reply.step.key, decision)
        tried.append(f"{routing.remedy}: {routing.text}")

        told = routing.text
        match routing.remedy:
            case "record_assumption":
                run.situation.assumptions.append(routing.text)
            case "stronger_model":
                manner = replace(manner, escalated=True)
            case "split_task":
                raise Split(routing.subtasks, commit)
            case "replan":
                raise Replan(f"{reply.step.name} asked: {question}\n{routing.text}")
            case "ask_user":
                told = run.inbox.answer_to(reply.step.key, routing.text)
        manner = manner.telling(f"You reported a gap:\n{quoted(question, 4000)}\nThe answer:\n{quoted(told, 20_000)}")
