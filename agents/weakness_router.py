"""The Weakness Router, which picks a remedy for a gap, and rules on appeals."""

from dataclasses import dataclass

from gauntlet.agents.base import Agent
from gauntlet.core.records.answers import Gap, Remedy, Routing, Ruling, TestClaim


@dataclass(frozen=True)
class WeaknessRouter(Agent[Routing]):
    role = "weakness_router"
    template = "weakness_router"
    answers = Routing

    asked_by: str
    gap: Gap
    remedies: list[Remedy]
    tried: list[str]

    @property
    def label(self) -> str:
        return self.asked_by

    def check(self, answer: Routing) -> None:
        if answer.remedy not in self.remedies:
            raise ValueError(f"{answer.remedy} is not on offer here; choose from {', '.join(self.remedies)}")


@dataclass(frozen=True)
class AppealJudge(Agent[Ruling]):
    """The router rules on appeals because it wrote neither the test nor the code."""

    role = "weakness_router"
    template = "appeal"
    answers = Ruling

    appeal: TestClaim
    source: str
    failure: str
    proposed: str
    """The author's edit to the test, as a diff."""

    @property
    def label(self) -> str:
        return "appeal"
