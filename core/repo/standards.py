"""What binds every role. It is read once, when the run starts, so that no author can edit what it is judged by."""

from gauntlet.core.files import inside, read_text
from gauntlet.core.paths import SHIPPED
from gauntlet.core.records.base import Record
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.text import clip

MAX_STANDARDS_CHARACTERS = 200_000


class Standards(Record):
    ours: str
    project: str
    lessons: str
    learned: list[str]
    trading_rules: str


def read_standards(checkout: Checkout, learned: list[str], at: str | None = None) -> Standards:
    """From the user's files, or from the commit `at` when those files are themselves the change under review."""
    folders = dict.fromkeys((".", checkout.subfolder))
    names = [f"{folder}/{name}" for folder in folders for name in ("CLAUDE.md", "tasks/lessons.md")]
    texts = (_committed(checkout, at, name) if at else _project_file(checkout, name) for name in names)
    return Standards(
        ours=read_text(SHIPPED / "CLAUDE.md", "standards"),
        project="\n\n".join(filter(None, texts)),
        lessons=read_text(SHIPPED / "tasks/lessons.md", "lessons"),
        learned=learned,
        trading_rules=read_text(SHIPPED / "tasks/trading_rules.md", "trading rules"),
    )


def _committed(checkout: Checkout, commit: str, name: str) -> str:
    shown = checkout.git.run("cat-file", "blob", f"{commit}:{name}", ok=(0, 128))
    return clip(shown.stdout.decode("utf-8-sig", "replace"), MAX_STANDARDS_CHARACTERS)


def _project_file(checkout: Checkout, name: str) -> str:
    try:
        path = inside(checkout.root, name)
    except ValueError:
        return ""  # A link that leads out of the repository would put any file of the user's in a prompt.
    return read_text(path, "standards file", MAX_STANDARDS_CHARACTERS) if path.is_file() else ""
