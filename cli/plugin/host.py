"""The Claude Code session as a runtime: each call is posted as a step, and a subagent's hook brings the answer."""

import asyncio
import contextlib
import json
import os
import secrets
import time

import psutil
from pydantic import TypeAdapter

from gauntlet.cli.plugin.guard import Guard
from gauntlet.cli.plugin.mailbox import PLUGIN, POLL_SECONDS, SESSION_ENDED, Mailbox, Posted
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import Role
from gauntlet.core.status import Paused
from gauntlet.core.text import one_line
from gauntlet.runtimes.base import Meter, Request
from gauntlet.runtimes.schemas import schema_of

SUBAGENTS: dict[Role, str] = {
    "architect": "architect",
    "refactor_architect": "refactor-architect",
    "coder": "coder",
    "tester": "tester",
    "bug_fixer": "bug-fixer",
    "security": "security-reviewer",
    "qa": "qa-reviewer",
    "weakness_router": "weakness-router",
    "round": "coder",
}
"""Any other role is a reviewer, and rides on QA's."""
QUIET_MINUTES = 30
_PROMPT = """\
{request.system}
{request.prompt}
# Where you work

The project is in {request.worktree}. Give your tools paths under that folder, and no others.

# Your answer

Your last message is one JSON object that fits this schema, with nothing before or after it.

{schema}

This is step {id}, on the tree {request.tree}.
"""


class Host:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox

    def begin(self, guard: Guard) -> None:
        """Called in the sitting's own task, once its run is open."""
        sitting = asyncio.current_task()
        assert sitting
        self._guard, self._watching = guard, asyncio.create_task(self._watch(sitting))
        self._mailbox.put("begun", True)

    async def run(self, request: Request, model: str, meter: Meter) -> object:
        step_id = secrets.token_hex(6)
        schema = json.dumps(schema_of(request.answer_type, strict=False))
        step = Posted(
            id=step_id,
            name=request.step.name,
            subagent=PLUGIN + SUBAGENTS.get(request.step.role, SUBAGENTS["qa"]),
            model=model,
            prompt=_PROMPT.format(request=request, schema=schema, id=step_id),
            worktree=str(request.worktree),
            writes=request.writes,
            sandbox=TypeAdapter(Sandbox).dump_python(request.sandbox, mode="json"),
        )
        judged = await asyncio.to_thread(Guard, [] if request.writes else [request.worktree])
        self._mailbox.post(step)
        try:
            answer = await self._answer_to(step)
        finally:
            self._mailbox.withdraw(step)
        await asyncio.to_thread(self._check_files, step, judged)
        return answer

    async def _watch(self, sitting: "asyncio.Task[object]") -> None:
        """End the sitting once nobody is there to serve it, so that the run is free to be resumed."""
        with contextlib.suppress(psutil.NoSuchProcess):
            session = psutil.Process(int(os.environ["CLAUDE_PID"]))
            while session.is_running() and session.status() != psutil.STATUS_ZOMBIE and not self._mailbox.get("stop"):
                await asyncio.sleep(POLL_SECONDS)
        sitting.cancel(self._mailbox.get("stop") or SESSION_ENDED)

    async def _answer_to(self, step: Posted) -> object:
        """No hook tells of a subagent that the user has stopped, so only its silence does."""
        mailbox, last_sign, since = self._mailbox, None, 0.0
        while not (outcome := mailbox.outcome(step)):
            if (sign := (mailbox.taker(step), mailbox.get(f"heard-{step.id}"))) != last_sign:
                last_sign, since = sign, time.monotonic()
            elif time.monotonic() - since > QUIET_MINUTES * 60:
                raise Paused(f"No subagent has worked on {step.name} for {QUIET_MINUTES} minutes.")
            await asyncio.sleep(POLL_SECONDS)
        if outcome["failure"]:
            # Claude Code has retried already, and falling back would move the work to another account.
            raise Paused(f"The subagent for {step.name} gave no answer ({one_line(outcome['failure'], 300)}).")
        return outcome["answer"]

    def _check_files(self, step: Posted, judged: Guard) -> None:
        if changed := self._guard.changed():
            raise Paused(
                f"Your checkout changed while subagents were at work: {one_line(', '.join(map(str, changed)), 500)}.",
                "Nothing there was undone. Keep or revert the change, and resume.",
            )
        if judged.changed():
            raise Paused(f"The files that {step.name} was judging changed under it, so its answer does not count.")
