"""The Security Reviewer."""

from gauntlet.agents.reviewer import Reviewer
from gauntlet.core.records.answers import SecurityReview


class SecurityReviewer(Reviewer):
    role = "security"
    template = "security"
    answers = SecurityReview
