"""The Tester, which writes acceptance tests from the requirements, and later looks for bugs in the code."""

from dataclasses import dataclass

from gauntlet.agents.base import Agent
from gauntlet.agents.reviewer import Reviewer
from gauntlet.core.records.answers import Acceptance, TesterReview, TestFile


class Tester(Reviewer):
    role = "tester"
    template = "tester"
    answers = TesterReview


@dataclass(frozen=True)
class AcceptanceTester(Agent[Acceptance]):
    role = "tester"
    template = "acceptance"
    answers = Acceptance

    returned: tuple[tuple[TestFile, str], ...] = ()
    """Files that came back, each with the reason."""

    @property
    def label(self) -> str:
        return "acceptance"
