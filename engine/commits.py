"""Making commits whose ids are the same after a resume.

A commit's id holds the time at which it was made, and later steps are keyed by that id. So each is journalled.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.journal import Journal
from gauntlet.core.repo.store import Store
from gauntlet.engine.commit_messages import without_commands
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import COMMIT, LANDING, Landing
from gauntlet.engine.steering import SteeringQueue


@dataclass(frozen=True, kw_only=True)
class Commits:
    journal: Journal
    store: Store
    scanner: SecretScanner
    steering: SteeringQueue

    def scratch(self, purpose: str, parents: Sequence[str], make_tree: Callable[[], str]) -> str:
        """Make a commit that is only worked on or tested, and never delivered."""
        key = keys.commit(purpose, parents)
        if commit := self.journal.get(COMMIT, key):
            return commit
        commit = self.store.commit(make_tree(), parents, "Work in progress")
        return self.journal.put(COMMIT, key, commit)

    async def land(self, parent: str, tree: str, message: str) -> Landing:
        """Make a commit that may be delivered, and scan what it adds for secrets."""
        key = keys.landing(parent, tree, message, self.steering.epoch)
        return await self.journal.once(LANDING, key, lambda: asyncio.to_thread(self._land, parent, tree, message))

    def _land(self, parent: str, tree: str, message: str) -> Landing:
        if tree == self.store.tree_of(parent):
            return Landing(commit=parent, secrets=[])
        commit = self.store.commit(tree, [parent], without_commands(self.scanner.redact(message)))
        return Landing(commit=commit, secrets=self.scanner.scan_change(self.store, parent, commit))
