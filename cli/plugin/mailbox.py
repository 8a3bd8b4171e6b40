"""The folder through which a detached engine and the hooks of one Claude Code session talk.

A hook runs before every tool call, so this imports nothing that is slow to load.
"""

import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from gauntlet.core.files import write_atomically

PLUGIN = "gauntlet:"
POLL_SECONDS = 0.05
PATIENCE_SECONDS = 20
SESSION_ENDED = "The Claude Code session ended before the run did."


def wait_until(condition: Callable[[], object], seconds: float | None = None) -> None:
    deadline = time.monotonic() + (seconds or PATIENCE_SECONDS)
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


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
        return json.loads(self.text(f"{name}.json") or "null")

    def text(self, file: str) -> str:
        try:
            return (self.folder / file).read_text("utf-8", "replace")
        except FileNotFoundError:
            return ""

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
        return self.text(f"taker-{step.id}")

    def untaken(self) -> list[Posted]:
        return [step for step in self.steps() if not self.taker(step)]

    def step_of(self, agent_id: str, subagent: str) -> Posted | None:
        """A quick subagent gets here before its launch is noted, so this waits while that can be the reason."""

        def find() -> Posted | None:
            return next((s for s in self.steps() if (self.taker(s), s.subagent) == (agent_id, subagent)), None)

        wait_until(lambda: all(step.subagent != subagent for step in self.untaken()) or find())
        return find()

    def settle(self, step: Posted, *, answer: object = None, failure: str = "") -> None:
        self.put(f"outcome-{step.id}", {"answer": answer, "failure": failure})

    def outcome(self, step: Posted) -> Any:
        return self.get(f"outcome-{step.id}")

    def pause(self, reason: str) -> None:
        if self.is_live():
            self.put("stop", reason)
            wait_until(lambda: not self.is_live())

    def is_live(self) -> bool:
        """By its command line, since process ids are used again and start times move with the clock."""
        try:
            pid = self.get("engine")
            return bool(pid) and self.get("exit") is None and str(self.folder) in psutil.Process(pid).cmdline()
        except psutil.Error:
            return False
