"""Who reviews a tree."""

from gauntlet.agents.architect import Architect, RefactorArchitect
from gauntlet.agents.bug_fixer import BugFixer
from gauntlet.agents.coder import Coder
from gauntlet.agents.qa import QAReviewer
from gauntlet.agents.reviewer import Reviewer
from gauntlet.agents.rounds import RoundAuthor, RoundReviewer
from gauntlet.agents.security import SecurityReviewer
from gauntlet.agents.tester import Tester
from gauntlet.agents.weakness_router import WeaknessRouter
from gauntlet.core.config import known_roles

_OTHERS = (Architect, RefactorArchitect, Coder, BugFixer, WeaknessRouter, RoundAuthor, RoundReviewer)


def reviewers() -> list[type[Reviewer]]:
    """A role in config.json with no class is one more reviewer: it reads prompts/ROLE.md, and answers as QA does."""
    kinds: list[type[Reviewer]] = [Tester, SecurityReviewer, QAReviewer]
    taken = {kind.role for kind in kinds} | {kind.role for kind in _OTHERS}
    added = (role for role in known_roles() if role not in taken)
    return kinds + [type(role, (QAReviewer,), {"role": role, "template": role}) for role in added]
