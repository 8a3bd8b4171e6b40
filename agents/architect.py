from dataclasses import dataclass
from typing import ClassVar

from ..core.answers import Plan
from ..core.settings import Role
from .base import Agent


@dataclass(frozen=True)
class Architect(Agent[Plan]):
    role: ClassVar[Role] = "architect"
    template = "architect"
    answers = Plan

    revise_because: str = ""
    finished: tuple[str, ...] = ()
    """Ids of the earlier plan's tasks that are already built."""


class RefactorArchitect(Architect):
    role = "refactor_architect"
    template = "refactor_architect"
