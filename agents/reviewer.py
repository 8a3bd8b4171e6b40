"""What the Tester, Security and QA are shown."""

from dataclasses import dataclass

from gauntlet.agents.base import Agent
from gauntlet.core.records.answers import Review
from gauntlet.core.records.evidence import Verification
from gauntlet.core.records.receipt import TrackedFinding


@dataclass(frozen=True)
class Reviewer(Agent[Review]):
    brief_template = "review"

    verification: Verification
    diff: str
    """Since this role's last pass, if it had one."""
    is_repeat: bool
    findings: list[TrackedFinding]
    """This role's earlier findings."""
    hints: list[str]
    """Where code found something worth this role's attention."""
    returned: tuple[TrackedFinding, ...] = ()
    """Findings from this pass that could not be settled as they stand."""
