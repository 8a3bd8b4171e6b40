"""What earlier runs learned. It is kept per user, and a project's details stay with that project."""

import contextlib
import math
import uuid
from collections import Counter
from collections.abc import Collection, Iterator

from filelock import FileLock

from gauntlet.core.files import read_mapping, write_atomically
from gauntlet.core.lesson_text import NEGATION, holds_details, terms_of, words_of
from gauntlet.core.paths import state_folder
from gauntlet.core.records.base import Record
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line
from gauntlet.core.validation import validated

FORMAT = 1
MAX_LESSON_CHARACTERS = 400
MAX_STORED = 5_000
MAX_CHOSEN, MAX_CHOSEN_CHARACTERS = 8, 1_600
_MAX_STORE_CHARACTERS = 50_000_000
_ALIKE = 0.7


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
    def __init__(self) -> None:
        self.path = state_folder() / "lessons.json"

    def all(self) -> list[Lesson]:
        """Oldest first. The file is only ever replaced whole, so reading takes no lock."""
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
        """Store redacted text, or return None if it is empty or too long to be a lesson.

        It stays with `project` if it holds details, or if `source` has the word "note". A lesson that is alike keeps
        its id and takes the new wording, since that may be a correction.
        """
        text = one_line(text, MAX_LESSON_CHARACTERS + 10)
        if not terms_of(text) or len(text) > MAX_LESSON_CHARACTERS:
            return None
        private = "note" in words_of(source) or holds_details(text, private_words)
        lesson = Lesson(id=uuid.uuid4().hex[:8], text=text, source=one_line(source), project=project if private else "")
        with self._editing() as lessons:
            if twin := _alike(lesson, lessons):
                lessons.remove(twin)
                lesson = lesson.model_copy(update={"id": twin.id, "times": twin.times + 1})
            elif len(lessons) >= MAX_STORED:
                lessons.remove(min(lessons, key=lambda each: each.times))
            lessons.append(lesson)
        return lesson

    def remove(self, id: str) -> None:
        with self._editing() as lessons:
            if id not in (lesson.id for lesson in lessons):
                raise GauntletError(f"No lesson has the id {id!r}.", "`gauntlet lessons` lists them.")
            lessons[:] = [lesson for lesson in lessons if lesson.id != id]

    def choose(self, about: str, project: str = "") -> list[str]:
        """The lessons that share the rarest words with `about`, with this project's own favoured. Newer wins a tie."""
        readable = [(each, terms_of(each.text)) for each in reversed(self.all()) if each.project in ("", project)]
        spread = Counter(term for _, terms in readable for term in terms)
        topic = terms_of(about)

        def relevance(lesson: Lesson, terms: set[str]) -> tuple[float, int]:
            shared = sum(math.log(1 + len(readable) / spread[term]) for term in sorted(terms & topic))
            return shared / math.sqrt(len(terms) + 1) + (2 if lesson.project else 0), lesson.times

        chosen, room = [], MAX_CHOSEN_CHARACTERS
        for lesson, _ in sorted(readable, key=lambda pair: relevance(*pair), reverse=True)[:MAX_CHOSEN]:
            if len(lesson.text) <= room:
                chosen.append(lesson.text)
                room -= len(lesson.text)
        return chosen

    @contextlib.contextmanager
    def _editing(self) -> Iterator[list[Lesson]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            lessons = self.all()
            yield lessons
            write_atomically(self.path, _Stored(lessons=lessons).model_dump_json(indent=1))
            self.path.chmod(0o600)  # GAUNTLET_HOME may name a folder that others can enter.


def _alike(new: Lesson, lessons: list[Lesson]) -> Lesson | None:
    terms, negated = terms_of(new.text), bool(NEGATION.search(new.text))
    for lesson in lessons:
        if lesson.project == new.project and bool(NEGATION.search(lesson.text)) == negated:
            theirs = terms_of(lesson.text)
            if len(terms & theirs) >= _ALIKE * len(terms | theirs):
                return lesson
    return None
