"""What the user said or changed between sittings, handed to the loop at the same point on every resume.

The loop passes numbered checkpoints. A steering carries the number that had been reached when it arrived, so a resume
retraces the journalled steps before it and takes it up exactly where the first did.
"""

from gauntlet.core.journal import Journal
from gauntlet.core.status import Paused
from gauntlet.core.text import one_line
from gauntlet.engine.state.entries import CHECKPOINT, QUESTION, STEERING, Question, Steering


class SteeringQueue:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._untaken = journal.all(STEERING)
        self._position = 0
        self.epoch = 0
        """Goes up whenever earlier verdicts stop counting."""

    def waiting(self) -> list[Steering]:
        return [steering for steering in self._untaken if steering.after <= self._position]

    def take(self) -> list[Steering]:
        taken = self.waiting()
        del self._untaken[: len(taken)]
        self.epoch += sum(steering.reopens for steering in taken)
        self.pass_checkpoint()
        return taken

    def take_all(self) -> None:
        """For a loop that journals where it stands, and so has no steps to retrace."""
        self.epoch += sum(steering.reopens for steering in self._untaken)
        self._untaken.clear()

    def pass_checkpoint(self) -> None:
        self._journal.put(CHECKPOINT, str(self._position), self._position)
        self._position += 1

    def is_retracing(self) -> bool:
        """An earlier sitting went on from here, so this is no place to stop."""
        return self._journal.has(CHECKPOINT, str(self._position))

    def answer_to(self, key: str, text: str) -> str:
        """The user's note in reply to a question. Until there is one the run pauses, on one question at a time."""
        question = self._journal.get(QUESTION, key) or open_question(self._journal)
        question = question or self._journal.put(
            QUESTION, key, Question(text=text, after=self._journal.count(STEERING))
        )
        if answer := _answer(self._journal, question):
            return answer
        raise Paused(f"A question for you: {one_line(question.text, 1000)}", 'Resume with --note "YOUR ANSWER".')


def open_question(journal: Journal) -> Question | None:
    question = journal.last(QUESTION)
    return question if question and not _answer(journal, question) else None


def _answer(journal: Journal, question: Question) -> str:
    return next((steering.note for steering in journal.all(STEERING)[question.after :] if steering.note), "")
