from ..core.answers import SecurityReview
from .reviewer import Reviewer


class SecurityReviewer(Reviewer):
    role = "security"
    template = "security"
    answers = SecurityReview
