"""Stores what earlier runs learned, and chooses what a new run is told.

Lessons are kept per user. One that holds a project's details is shown only to runs of that project.
"""

import contextlib
import math
import uuid
from collections import Counter
from collections.abc import Collection, Iterator

from filelock import FileLock

from gauntlet.core.files import read_mapping, write_atomically
from gauntlet.core.lesson_text import Wording, holds_details, terms_of, words_of
from gauntlet.core.paths import state_folder
from gauntlet.core.records.base import Record
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line
from gauntlet.core.validation import validated

FORMAT = 1
MAX_LESSON_CHARACTERS = 400
MAX_STORED = 5_000
MAX_CHOSEN = 8
MAX_CHOSEN_CHARACTERS = 1_600
_MAX_STORE_CHARACTERS = 50_000_000
_OWN_PROJECT_BONUS = 2


class Lesson(Record):
    id: str
    text: str
    source: str
    project: str = ""
    """The one project whose runs may read it. Empty for a general lesson."""
    times: int = 1
    """How often it was learned."""


class _Stored(Record):
    format: int = FORMAT
    lessons: list[Lesson]


class Lessons:
    """The user's store of lessons. Several runs may use it at once."""

    def __init__(self) -> None:
        self.path = state_folder() / "lessons.json"

    def all(self) -> list[Lesson]:
        """Return every lesson, oldest first. The file is only ever replaced whole, so reading takes no lock."""
        if not self.path.exists():
            return []
        stored = read_mapping(self.path, "lesson store", _MAX_STORE_CHARACTERS)
        if stored.get("format") != FORMAT:
            raise GauntletError(
                f"The lesson store {self.path} has format {stored.get('format')!r}, and this Gauntlet reads {FORMAT}.",
                "Upgrade Gauntlet, or move the file away.",
            )
        return validated(_Stored, stored, str(self.path)).lessons

    def add(self, text: str, source: str, *, project: str = "", private_words: Collection[str] = ()) -> Lesson | None:
        """Store text that is already redacted, or return None if it is empty or too long to be a lesson.

        It stays with `project` if it holds details, or if `source` has the word "note". A stored lesson that is alike
        keeps its id and takes the new wording, since that may be a correction.
        """
        # Cut past the limit, so that a text that is too long is refused below and not stored in part.
        text = one_line(text, MAX_LESSON_CHARACTERS + 10)
        if not terms_of(text) or len(text) > MAX_LESSON_CHARACTERS:
            return None
        is_private = "note" in words_of(source) or holds_details(text, private_words)
        lesson = Lesson(
            id=uuid.uuid4().hex[:8],
            text=text,
            source=one_line(source),
            project=project if is_private else "",
        )
        with self._editing() as lessons:
            if alike := _find_alike(lesson, lessons):
                lessons.remove(alike)
                lesson = lesson.model_copy(update={"id": alike.id, "times": alike.times + 1})
            elif len(lessons) >= MAX_STORED:
                least_learned = min(lessons, key=lambda stored: stored.times)
                lessons.remove(least_learned)
            lessons.append(lesson)
        return lesson

    def remove(self, id: str) -> None:
        with self._editing() as lessons:
            others = [lesson for lesson in lessons if lesson.id != id]
            if len(others) == len(lessons):
                raise GauntletError(f"No lesson has the id {id!r}.", "`gauntlet lessons` lists them.")
            lessons[:] = others

    def choose(self, about: str, project: str = "") -> list[str]:
        """Return the texts of the lessons that are most relevant to `about`, as many as fit in a prompt."""
        newest_first = [lesson for lesson in reversed(self.all()) if lesson.project in ("", project)]
        chosen = []
        room = MAX_CHOSEN_CHARACTERS
        for lesson in _rank(newest_first, about)[:MAX_CHOSEN]:
            if len(lesson.text) <= room:
                chosen.append(lesson.text)
                room -= len(lesson.text)
        return chosen

    @contextlib.contextmanager
    def _editing(self) -> Iterator[list[Lesson]]:
        """Yield the lessons under a lock, and then save the list as it was left."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            lessons = self.all()
            yield lessons
            write_atomically(self.path, _Stored(lessons=lessons).model_dump_json(indent=1))
            self.path.chmod(0o600)  # GAUNTLET_HOME may name a folder that others can enter.


def _find_alike(new: Lesson, lessons: list[Lesson]) -> Lesson | None:
    wording = Wording(new.text)
    for lesson in lessons:
        if lesson.project == new.project and wording.is_like(lesson.text):
            return lesson
    return None


def _rank(lessons: list[Lesson], about: str) -> list[Lesson]:
    """Sort lessons by the terms that they share with `about`, with rare terms counting most, as in TF-IDF.

    A project's own lessons are favoured. A tie goes to the lesson that was learned more often, then to the first given.
    """
    topic = terms_of(about)
    terms_by_text = {lesson.text: terms_of(lesson.text) for lesson in lessons}
    lessons_with_term: Counter[str] = Counter()
    for lesson in lessons:
        lessons_with_term.update(terms_by_text[lesson.text])

    def relevance(lesson: Lesson) -> tuple[float, int]:
        terms = terms_by_text[lesson.text]
        shared = sorted(terms & topic)  # In a fixed order, so that the floats always add up to the same sum.
        weight = sum(math.log(1 + len(lessons) / lessons_with_term[term]) for term in shared)
        score = weight / math.sqrt(len(terms) + 1)
        if lesson.project:
            score += _OWN_PROJECT_BONUS
        return score, lesson.times

    return sorted(lessons, key=relevance, reverse=True)
