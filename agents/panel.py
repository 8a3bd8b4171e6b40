"""Who reviews a tree."""

from ..core.config import known_roles
from .architect import Architect, RefactorArchitect
from .bug_fixer import BugFixer
from .coder import Coder
from .qa import QAReviewer
from .reviewer import Reviewer
from .rounds import RoundAuthor, RoundReviewer
from .security import SecurityReviewer
from .tester import Tester
from .weakness_router import WeaknessRouter

_OTHERS = (Architect, RefactorArchitect, Coder, BugFixer, WeaknessRouter, RoundAuthor, RoundReviewer)


def reviewers() -> list[type[Reviewer]]:
    """A role in config.json with no class is one more reviewer: it reads prompts/ROLE.md, and answers as QA does."""
    kinds: list[type[Reviewer]] = [Tester, SecurityReviewer, QAReviewer]
    taken = {kind.role for kind in kinds} | {kind.role for kind in _OTHERS}
    added = (role for role in known_roles() if role not in taken)
    return kinds + [type(role, (QAReviewer,), {"role": role, "template": role}) for role in added]
