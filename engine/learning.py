"""Passing on to later runs what this one was taught."""

from pathlib import PurePosixPath

from gauntlet.core.lessons import Lessons
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import LEARNED


def learn(run: Run, lesson: str, source: str, commit: str) -> None:
    """Once only, so that a resume does not bring back a lesson that the user removed."""
    if not (run.learns and lesson.strip()) or run.journal.has(LEARNED, key := keys.lesson(lesson)):
        return
    names = {run.start.name, *(PurePosixPath(path).name for path in run.store.entries(commit))}
    Lessons().add(lesson, source, project=str(run.store.checkout.root), private_words=names)
    run.journal.put(LEARNED, key, lesson)
