"""Putting together what a runtime needs for one call: the prompt, the worktree, the sandbox and the limits."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from gauntlet.agents.base import A, Agent, PromptContext
from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.records.calls import Step
from gauntlet.core.repo.worktrees import Worktree, Worktrees
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import CallSettings
from gauntlet.engine.calls.excerpts import file_map
from gauntlet.engine.calls.options import CallOptions
from gauntlet.engine.verification.journalled import JournalledVerifier
from gauntlet.runtimes.base import Request


@dataclass(frozen=True, kw_only=True)
class RequestBuilder:
    worktrees: Worktrees
    sandbox: Sandbox
    verifier: JournalledVerifier
    scanner: SecretScanner
    default_limits: CallSettings
    context_at: Callable[[str], PromptContext]
    """Gives what a role is told, for the commit that it is shown."""

    async def build(self, agent: Agent[A], step: Step, worktree: Worktree, options: CallOptions) -> Request:
        store = worktree.store
        files, commands = await asyncio.gather(
            asyncio.to_thread(file_map, store, worktree.commit),
            self.verifier.describe(worktree.commit),
        )
        checks = [f"{command.kind} (in {command.project}): {command.command}" for command in commands]
        sandbox = await self._sandbox_for(agent, step, worktree, options)
        context = self.context_at(worktree.commit)

        async def reset() -> None:
            await self.worktrees.reset(worktree)
            await self._sandbox_for(agent, step, worktree, options)

        return Request(
            step=step,
            system=agent.system(context),
            prompt=self.scanner.redact(agent.brief(context, files, checks, list(options.follow_ups))),
            answer_type=agent.answers,
            worktree=worktree.path,
            tree=store.tree_of(worktree.commit),
            writes=agent.writes,
            sandbox=sandbox,
            limits=options.limits or self.default_limits,
            escalated=options.escalated,
            reset=reset,
        )

    async def _sandbox_for(self, agent: Agent[A], step: Step, worktree: Worktree, options: CallOptions) -> Sandbox:
        """An author's has the project's dependencies installed. Any other role only reads."""
        if not agent.writes:
            return self.sandbox.allowing(readable=(worktree.path, *worktree.readable))
        sandbox = await self.verifier.equip(worktree, options.dependencies, step.name)
        worktree.set_up = set(await asyncio.to_thread(worktree.leftovers))
        return sandbox
