from ..core.answers import QAReview
from .reviewer import Reviewer


class QAReviewer(Reviewer):
    role = "qa"
    template = "qa"
    answers = QAReview
