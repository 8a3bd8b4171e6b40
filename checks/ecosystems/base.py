"""What the verifier needs to know of a language and its tools."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gauntlet.checks.environment import TestEnvironment, write_shim
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree

CommandKind = Literal["test", "build", "lint", "typecheck"]


@dataclass(frozen=True)
class Command:
    text: str
    source: str
    recipe: str = ""
    """The script or make rule that it runs."""


@dataclass(frozen=True)
class Selection:
    """The tests that a run is for. A runner that cannot choose so finely runs more."""

    files: tuple[str, ...] | None = None
    ids: tuple[str, ...] | None = None
    stop_early: bool = False
    """One failed assertion is enough."""

    @classmethod
    def of(cls, tests: Sequence[TestResult], stop_early: bool = False) -> "Selection":
        files = tuple(sorted({test.file for test in tests}))
        whole_files = any(test.id == test.file for test in tests)
        return cls(files, None if whole_files else tuple(sorted(test.id for test in tests)), stop_early)


class Ecosystem(ABC):
    name: str
    manifests: tuple[str, ...]
    lockfiles: tuple[str, ...]
    suffixes: tuple[str, ...]
    programs: tuple[str, ...]
    """A command that names one of these uses this ecosystem."""
    registry: str = ""
    """The prefix of its packages in an author's request."""
    reads_output = False

    def used_by(self, recipes: str) -> bool:
        return bool(re.search(rf"(?<![\w.-])({'|'.join(self.programs)})(?![\w-])", recipes, re.IGNORECASE))

    @abstractmethod
    def commands(self, tree: Tree, folder: str) -> dict[CommandKind, Command]:
        """What the project in this folder declares, or what its layout implies."""

    def includes(self, tree: Tree, folder: str, nested: str) -> bool:
        """Whether the manifest in `nested` is a member of the project in `folder`."""
        return False

    @abstractmethod
    async def prepare(self, environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        """Supply the dependencies and the `extra` packages, and make the project's code runnable in the environment."""

    @abstractmethod
    async def relock(self, environment: TestEnvironment, folder: str, lockfile: str) -> None:
        """Bring the lockfile in line with its manifest."""

    def observe(self, environment: TestEnvironment, selection: Selection, reports: Path) -> dict[str, str]:
        """The variables that make its runners report each test. See checks/data/README.md."""
        return {}

    def results(self, environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        """The results that are not in the observers' own format. None if no such runner was seen."""
        return None

    def mixes_tests_in(self, path: str) -> bool:
        """Whether the file can hold tests or their settings beside other things."""
        return False

    def with_tests_of(self, path: str, old: str, new: str) -> str:
        """For such a file: `new`, with the tests or settings that `old` has."""
        return new


def intercept(environment: TestEnvironment, reports: Path, program: str, script: str) -> dict[str, str]:
    """The variables under which a shell script runs before each start of the program. Not for Windows."""
    shim = reports / "bin" / program
    shim.parent.mkdir(exist_ok=True)
    write_shim(shim, script, environment.which(program))
    return {"PATH": f"{shim.parent}{os.pathsep}{environment.sandbox.env['PATH']}"}
