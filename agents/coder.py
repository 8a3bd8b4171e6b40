"""The Coder, which builds one task of the plan."""

from dataclasses import dataclass

from gauntlet.agents.base import Agent
from gauntlet.core.records.answers import Task, Work


@dataclass(frozen=True)
class Coder(Agent[Work]):
    role = "coder"
    template = "coder"
    answers = Work
    writes = True

    task: Task
    locked: list[str]

    @property
    def label(self) -> str:
        return self.task.id
