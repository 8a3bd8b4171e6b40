from dataclasses import dataclass

from ..core.answers import Acceptance, TesterReview, TestFile
from .base import Agent
from .reviewer import Reviewer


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
