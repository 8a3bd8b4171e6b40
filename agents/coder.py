from dataclasses import dataclass

from ..core.answers import Task, Work
from .base import Agent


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
