"""The folder through which a detached engine and the hooks of one Claude Code session talk.

A hook runs before every tool call, so this imports nothing that is slow to load.
"""

import contextlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from ..core.files import write_atomically

PLUGIN = "gauntlet:"
POLL_SECONDS = 0.05
SESSION_ENDED = "The Claude Code session ended before the run did."


@dataclass(frozen=True)
class Posted:
    """A step that waits for a subagent. Its id is good for one subagent and one answer."""

    id: str
    name: str
    subagent: str
    model: str
    prompt: str
    worktree: str
    writes: bool
    sandbox: dict[str, Any]


@dataclass(frozen=True)
class Mailbox:
    folder: Path

    def put(self, name: str, value: object) -> None:
        write_atomically(self.folder / f"{name}.json", json.dumps(value))

    def get(self, name: str) -> Any:
        try:
            return json.loads((self.folder / f"{name}.json").read_bytes())
        except FileNotFoundError:
            return None

    def drop(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def post(self, step: Posted) -> None:
        self.put(f"step-{step.id}", asdict(step))

    def withdraw(self, step: Posted) -> None:
        self.drop(f"step-{step.id}")
        self.drop(f"outcome-{step.id}")

    def steps(self) -> list[Posted]:
        """Those that have no outcome yet."""
        found = (self.get(file.stem) for file in sorted(self.folder.glob("step-*.json")))
        return [step for step in (Posted(**each) for each in found if each) if not self.outcome(step)]

    def take(self, step: Posted, agent_id: str) -> None:
        """Of two subagents that were started for one step, the first gets it."""
        with contextlib.suppress(FileExistsError), (self.folder / f"taker-{step.id}").open("x") as file:
            file.write(agent_id)

    def taker(self, step: Posted) -> str:
        file = self.folder / f"taker-{step.id}"
        return file.read_text() if file.exists() else ""

    def settle(self, step: Posted, *, answer: object = None, failure: str = "") -> None:
        self.put(f"outcome-{step.id}", {"answer": answer, "failure": failure})

    def outcome(self, step: Posted) -> Any:
        return self.get(f"outcome-{step.id}")

    def is_live(self) -> bool:
        """By its command line, since process ids are used again and start times move with the clock."""
        try:
            pid = self.get("engine")
            return bool(pid) and self.get("exit") is None and str(self.folder) in psutil.Process(pid).cmdline()
        except psutil.Error:
            return False
