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
    """List the reviewers.

    A role in config.json that has no class is one more. It reads prompts/ROLE.md, and answers as QA does.
    """
    classes: list[type[Reviewer]] = [Tester, SecurityReviewer, QAReviewer]
    with_class = {agent.role for agent in classes} | {agent.role for agent in _OTHERS}
    for role in known_roles():
        if role not in with_class:
            classes.append(type(role, (QAReviewer,), {"role": role, "template": role}))
    return classes
