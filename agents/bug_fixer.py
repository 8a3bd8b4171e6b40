from dataclasses import dataclass

from ..core.answers import Work
from ..core.evidence import Block, Waiver
from ..core.receipt import Case
from .base import Agent


@dataclass(frozen=True)
class BugFixer(Agent[Work]):
    role = "bug_fixer"
    template = "bug_fixer"
    answers = Work
    writes = True

    blocks: list[Block]
    cases: list[Case]
    locked: list[str]
    waivers: list[Waiver]
    told: list[str]
    """What became of the last fix: edits that were undone, and rulings."""
    stuck: bool
