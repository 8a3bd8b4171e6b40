"""What binds every role. It is read once, when the run starts, so that no author can edit what it is judged by."""

import posixpath

from gauntlet.core.files import read_text, resolve_inside
from gauntlet.core.paths import SHIPPED
from gauntlet.core.records.base import Record
from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.store import Store
from gauntlet.core.text import clip

MAX_STANDARDS_CHARACTERS = 200_000
_PROJECT_FILES = ("CLAUDE.md", "tasks/lessons.md")


class Standards(Record):
    ours: str
    project: str
    lessons: str
    """Those that are shipped."""
    learned: list[str]
    trading_rules: str


def read_standards(store: Store, learned: list[str], at: str | None = None) -> Standards:
    """Read the project's standards from the user's files or, if those are under review, from the commit `at`."""
    texts = []
    for folder in dict.fromkeys((".", store.checkout.subfolder)):
        for name in _PROJECT_FILES:
            path = posixpath.normpath(f"{folder}/{name}")
            texts.append(_committed_text(store, at, path) if at else _users_text(store, path))
    return Standards(
        ours=read_text(SHIPPED / "CLAUDE.md", "standards"),
        project="\n\n".join(filter(None, texts)),
        lessons=read_text(SHIPPED / "tasks/lessons.md", "lessons"),
        learned=learned,
        trading_rules=read_text(SHIPPED / "tasks/trading_rules.md", "trading rules"),
    )


def _users_text(store: Store, path: str) -> str:
    root = store.checkout.root
    try:
        file = resolve_inside(root, path)
    except ValueError:
        return ""  # A link that leads out of the repository would put any file of the user's in a prompt.
    if not file.is_file():
        return ""
    real_path = file.relative_to(root.resolve()).as_posix()
    if _filter_of(store, real_path):
        head = store.checkout.commit_of("HEAD")
        return _committed_text(store, head, real_path) if head else ""
    return read_text(file, "standards file", MAX_STANDARDS_CHARACTERS)


def _committed_text(store: Store, commit: str, path: str) -> str:
    """Return a file as agents would see it. Empty if it is not there, or is encrypted."""
    content = store.read(commit, path)
    if content is None:
        return ""
    if (name := _filter_of(store, path)) and Filters(store).hides(path, store.entries(commit)[path], name):
        return ""
    return clip(content.decode("utf-8-sig", "replace"), MAX_STANDARDS_CHARACTERS)


def _filter_of(store: Store, path: str) -> str:
    return Filters(store).attributes([path])[path].filter
