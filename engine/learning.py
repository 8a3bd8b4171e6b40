"""Keeping what this run was taught, for later runs to read."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from gauntlet.core.journal import Journal
from gauntlet.core.lessons import Lessons
from gauntlet.core.repo.store import Store
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import LEARNED


@dataclass(frozen=True, kw_only=True)
class Learner:
    journal: Journal
    store: Store
    project_name: str
    is_enabled: bool

    def learn(self, lesson: str, source: str, commit: str) -> None:
        """Store a lesson. One that names the project, or a file at `commit`, stays with this project."""
        key = keys.lesson(lesson)
        # Only once, so that a resume does not bring back a lesson that the user has removed.
        if not self.is_enabled or not lesson.strip() or self.journal.has(LEARNED, key):
            return
        file_names = {PurePosixPath(path).name for path in self.store.entries(commit)}
        project = str(self.store.checkout.root)
        Lessons().add(lesson, source, project=project, private_words={self.project_name, *file_names})
        self.journal.put(LEARNED, key, lesson)
