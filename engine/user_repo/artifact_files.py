"""The Markdown files under tasks/. One that the user has edited is theirs, and is never written over."""

import difflib
import re
from pathlib import Path

from gauntlet.core.files import read_text, write_atomically
from gauntlet.core.journal import Journal
from gauntlet.core.records.receipt import Receipt
from gauntlet.delivery.artifacts import ARTIFACTS, render_artifact
from gauntlet.engine.state.entries import END, SESSION, Start
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.to_receipt import receipt_of

PLAN_FILE = "plan.md"
# The plan's first lines, which differ from release to release.
_HEADING = re.compile(r"\A.*?^Gauntlet rewrites this file[^\n]*", re.DOTALL | re.MULTILINE)


class ArtifactFiles:
    def __init__(self, folder: RunFolder, start: Start) -> None:
        self._run_folder = folder
        self._checkout = folder.checkout
        self._copies = folder.path / "written"
        """What was last written, which tells an edit from it."""
        tasks = folder.checkout.root / "tasks"
        self._in_workspace = start.mode == "build" and not (tasks.is_symlink() or tasks.is_file())
        # Any other repository is the user's, so there they stay with the run.
        self.folder = tasks if self._in_workspace else folder.path / "tasks"

    def write(self, receipt: Receipt) -> list[str]:
        """Bring the files up to date. Returns those that were left alone because the user has edited them."""
        edited = []
        for name in self._names():
            text = render_artifact(name, receipt)
            if self._is_edited(name):
                edited.append(name)
            elif _content(self.folder / name) != text.encode(errors="replace"):
                # Whatever a crash interrupts, the file matches one of the two copies.
                write_atomically(self._copies / f"{name}.next", text)
                write_atomically(self.folder / name, text)
                (self._copies / f"{name}.next").replace(self._copies / name)
        return edited

    def adopt(self, journal: Journal) -> None:
        """Make the copies for a run of release 0.1.0, which kept none. Only an edit of its plan can be told."""
        if self._copies.exists():
            return
        receipt = receipt_of(self._run_folder, journal)
        end = journal.last(END)
        is_current = end is not None and end.sitting == journal.count(SESSION)
        for name in ARTIFACTS:
            text = (_content(self.folder / name) or b"").decode(errors="replace")
            if name == PLAN_FILE and is_current and (heading := _HEADING.match(text)):
                text = heading[0] + _HEADING.sub("", render_artifact(PLAN_FILE, receipt))
            write_atomically(self._copies / name, text)

    def unedited(self) -> list[str]:
        """Those in the workspace that hold nothing of the user's, from its root."""
        if not self._in_workspace:
            return []
        return [f"tasks/{name}" for name in self._names() if not self._is_edited(name)]

    def plan_edit(self) -> str:
        """What the user changed in the plan, as a diff. Empty if it is only spacing, or nothing."""
        if PLAN_FILE not in self._names() or not self._is_edited(PLAN_FILE):
            return ""
        ours = (_content(self._copies / PLAN_FILE) or b"").decode(errors="replace")
        theirs = read_text(self.folder / PLAN_FILE, "plan")
        diff = difflib.unified_diff(_plan_lines(ours), _plan_lines(theirs), lineterm="", n=2)
        return "\n".join(list(diff)[2:])

    def accept_plan_edit(self) -> None:
        """The edit is in the journal now, so the file may be written again."""
        if PLAN_FILE in self._names() and self._is_edited(PLAN_FILE):
            self._copies.mkdir(exist_ok=True)
            (self._copies / PLAN_FILE).write_bytes((self.folder / PLAN_FILE).read_bytes())

    def _names(self) -> list[str]:
        """A project may have files of its own under these names."""
        tracked = self._checkout.git.fields("ls-files", "-z", "tasks") if self._in_workspace else []
        return [name for name in ARTIFACTS if f"tasks/{name}" not in tracked]

    def _is_edited(self, name: str) -> bool:
        content = _content(self.folder / name)
        written = (_content(self._copies / name), _content(self._copies / f"{name}.next"))
        return bool(content) and content not in written


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _plan_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
