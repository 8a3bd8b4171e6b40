"""The Architect, which turns a request into requirements, an interface and tasks."""

from dataclasses import dataclass

from gauntlet.agents.base import Agent
from gauntlet.core.records.answers import Plan, RefactorPlan


@dataclass(frozen=True)
class Architect(Agent[Plan]):
    role = "architect"
    template = "architect"
    brief_template = "architect"
    answers = Plan

    revise_because: str = ""
    finished: tuple[str, ...] = ()
    """Ids of the earlier plan's tasks that are already built."""


class RefactorArchitect(Architect):
    role = "refactor_architect"
    template = "refactor_architect"
    answers = RefactorPlan
