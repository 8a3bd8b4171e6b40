"""The tasks, and the hidden tests that decide whether one was solved."""

import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from gauntlet.core.files import read_mapping, resolve_inside, write_atomically
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings, Section
from gauntlet.core.status import GauntletError
from gauntlet.core.validation import validated

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Language:
    """How a task in one language is set, and how its hidden tests are run and counted."""

    terms: str
    """What is added to the task's requirements."""
    program: tuple[str, ...]
    test_file: str
    template: str
    """The text of the test file, with {} for the task's hidden tests."""
    declared_test: re.Pattern[str]
    passed_test: re.Pattern[str]


LANGUAGES = {
    "python": Language(
        terms="Use Python and its standard library only, with the modules at the root of the project.",
        program=(str(Path(sys.executable).resolve()), "-I"),
        test_file="hidden.py",
        template="import sys, unittest\nsys.path.append('.')\n{}\nunittest.main(verbosity=2, buffer=True)\n",
        declared_test=re.compile(r"^ +def test_", re.MULTILINE),
        passed_test=re.compile(r"\.\.\. ok$", re.MULTILINE),  # test_empty (__main__.Test.test_empty) ... ok
    ),
    "node": Language(
        terms="Use Node.js and its built-in modules only, with CommonJS files at the root of the project.",
        program=("node", "--test-reporter=tap"),
        test_file="hidden.cjs",
        template='const assert = require("node:assert/strict"), test = require("node:test");\n'
        'const load = (name) => require(require("node:path").resolve(name));\n'
        "{}",
        declared_test=re.compile(r"^test\(", re.MULTILINE),
        passed_test=re.compile(r"^ok \d+ - ", re.MULTILINE),  # ok 3 - empty input
    ),
}


class Score(NamedTuple):
    passed: int
    total: int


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
    """The project's files before the work. Empty for a build."""
    hidden: str
    """The tests that score a solution."""
    reference: dict[str, str]
    """The files that a right solution adds or changes."""
    wrong: Mistake

    @property
    def brief(self) -> str:
        """All that either arm is told."""
        return f"{self.requirements}\n{LANGUAGES[self.language].terms}\n"

    def solutions(self) -> dict[str, dict[str, str]]:
        """Return the project's files as it starts, with the reference solution, and with the mistake."""
        right = self.start | self.reference
        mistake = self.wrong
        wrong = right | {mistake.file: right[mistake.file].replace(mistake.old, mistake.new)}
        return {"start": self.start, "reference": right, "wrong": wrong}


def load_tasks() -> dict[str, Task]:
    tasks = {}
    for file in sorted(Path(__file__).with_name("tasks").glob("*.yaml")):
        values = read_mapping(file, "task") | {"name": file.stem}
        tasks[file.stem] = validated(Task, values, str(file))
    return tasks


def require_runners(tasks: list[Task]) -> None:
    if any(task.language == "node" for task in tasks) and not shutil.which("node"):
        raise GauntletError("Some of the tasks need Node.js.", "Install it, or choose others with --tasks.")


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        write_atomically(resolve_inside(folder, name), text)


async def score(task: Task, files: Mapping[str, str], sandbox: SandboxSettings) -> Score:
    """Run a task's hidden tests on these files, in the sandbox.

    The passes are counted in the output, since a solution can exit with 0 as it is imported.
    """
    language = LANGUAGES[task.language]
    with tempfile.TemporaryDirectory(prefix="gauntlet-score-") as name:
        scratch = Path(name).resolve()
        test_file = scratch / language.test_file
        write_atomically(test_file, language.template.format(task.hidden))
        write_files(scratch / "project", files)
        confined = Sandbox.create(sandbox).allowing(readable=[scratch, Path(sys.base_prefix)])
        done = await confined.run([*language.program, str(test_file)], cwd=scratch / "project", timeout=TIMEOUT_SECONDS)

    total = len(language.declared_test.findall(task.hidden))
    passed = len(language.passed_test.findall(done.output))
    # A solution can also print lines that look like passes, so a run that failed never gets full marks.
    most = total if done.exit_code == 0 else total - 1
    return Score(min(passed, most), total)
