"""The tasks, and the hidden tests that decide whether one was solved."""

import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from gauntlet.core.config import validated
from gauntlet.core.files import inside, read_mapping, write_atomically
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings, Section
from gauntlet.core.status import GauntletError

TIMEOUT_SECONDS = 60
_TERMS = {
    "python": "Use Python and its standard library only, with the modules at the root of the project.",
    "node": "Use Node.js and its built-in modules only, with CommonJS files at the root of the project.",
}
_PYTHON = "import sys, unittest\nsys.path.append('.')\n{}\nunittest.main(verbosity=2, buffer=True)\n"
_NODE = """\
const assert = require("node:assert/strict"), test = require("node:test");
const load = (name) => require(require("node:path").resolve(name));
{}"""


class Mistake(Section):
    """One edit that turns the reference into a plausible wrong solution."""

    why: str
    file: str
    old: str
    new: str


class Task(Section):
    name: str
    kind: Literal["build", "fix", "refactor"]
    language: Literal["python", "node"]
    requirements: str
    start: dict[str, str] = {}
    hidden: str
    reference: dict[str, str]
    wrong: Mistake

    @property
    def brief(self) -> str:
        """All that either arm is told."""
        return f"{self.requirements}\n{_TERMS[self.language]}\n"

    def solutions(self) -> dict[str, dict[str, str]]:
        right, mistake = self.start | self.reference, self.wrong
        wrong = right | {mistake.file: right[mistake.file].replace(mistake.old, mistake.new)}
        return {"start": self.start, "reference": right, "wrong": wrong}


def load_tasks() -> dict[str, Task]:
    files = sorted(Path(__file__).with_name("tasks").glob("*.yaml"))
    return {file.stem: validated(Task, read_mapping(file, "task") | {"name": file.stem}, str(file)) for file in files}


def require_runners(tasks: list[Task]) -> None:
    if any(task.language == "node" for task in tasks) and not shutil.which("node"):
        raise GauntletError("Some of the tasks need Node.js.", "Install it, or choose others with --tasks.")


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        write_atomically(inside(folder, name), text)


async def passed_share(task: Task, files: Mapping[str, str], sandbox: SandboxSettings) -> tuple[int, int]:
    """How many hidden tests passed, and of how many. They are counted, since a solution can exit with 0 on import."""
    with tempfile.TemporaryDirectory(prefix="gauntlet-score-") as name:
        scratch = Path(name).resolve()
        if task.language == "python":
            program, tests = [str(Path(sys.executable).resolve()), "-I"], scratch / "hidden.py"
            text, declared, passed = _PYTHON, r"^ +def test_", r"\.\.\. ok$"
        else:
            program, tests = ["node", "--test-reporter=tap"], scratch / "hidden.cjs"
            text, declared, passed = _NODE, r"^test\(", r"^ok \d+ - "
        write_atomically(tests, text.format(task.hidden))
        write_files(scratch / "project", files)
        confined = Sandbox.create(sandbox).allowing(readable=[scratch, Path(sys.base_prefix)])
        done = await confined.run([*program, str(tests)], cwd=scratch / "project", timeout=TIMEOUT_SECONDS)
    total = len(re.findall(declared, task.hidden, re.MULTILINE))
    seen = len(re.findall(passed, done.output, re.MULTILINE))
    return min(seen, total if done.exit_code == 0 else total - 1), total
