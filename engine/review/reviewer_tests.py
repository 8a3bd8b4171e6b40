"""Adding a reviewer's tests to a tree without replacing any file, and seeing whether they are fit to keep."""

import ast
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from gauntlet.checks.scanners.secrets import MARK
from gauntlet.core.journal import Journal
from gauntlet.core.records.answers import TestFile
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.store import Store
from gauntlet.engine.calls.edits import report_left_out
from gauntlet.engine.commits import Commits
from gauntlet.engine.state import keys

LOST_A_VALUE = "held what looks like a secret, which was redacted. Build such a value from parts at run time."


@dataclass(frozen=True, kw_only=True)
class ReviewerTests:
    journal: Journal
    store: Store
    commits: Commits

    def add(self, commit: str, files: list[TestFile]) -> tuple[str, list[TestFile]]:
        """Return a commit that has the files, and the files with the paths that they got there."""
        if not files:
            return commit, []
        free_paths = _FreePaths(self.store.entries(commit))
        placed = [file.model_copy(update={"path": free_paths.claim(file.path)}) for file in files]
        contents = {file.path: file.content.encode() for file in placed}

        def make_tree() -> str:
            tree, left_out = Filters(self.store).add_files(commit, contents)
            report_left_out(self.journal, "A reviewer", commit, left_out)
            return tree

        return self.commits.scratch(keys.new_files(contents), [commit], make_tree), placed


class _FreePaths:
    """Finds paths that clash with nothing in a tree, even where case is ignored."""

    def __init__(self, existing: Iterable[str]) -> None:
        self._files = {PurePosixPath(path.lower()) for path in existing}
        # By name and not only by path: pytest cannot load two test modules of one name.
        self._names = {name for path in self._files for name in path.parts}

    def claim(self, wanted: str) -> str:
        path = PurePosixPath(wanted)
        if self._files.intersection(PurePosixPath(wanted.lower()).parents):
            path = PurePosixPath(path.name)  # One of its folders is a file or a link, which git would replace.
        free = next(option for option in _numbered(path) if option.name.lower() not in self._names)
        lowered = PurePosixPath(str(free).lower())
        self._files.add(lowered)
        self._names.update(lowered.parts)
        return str(free)


def _numbered(path: PurePosixPath) -> Iterator[PurePosixPath]:
    """Give the path, then numbered forms that still look like tests: test_a_2.py, a_2_test.go, a_2.test.js."""
    yield path
    stem, dot, extensions = path.name.partition(".")
    ending = "_test" if stem.endswith("_test") else ""
    for number in itertools.count(2):
        yield path.with_name(f"{stem.removesuffix(ending)}_{number}{ending}{dot}{extensions}")


def was_redacted(file: TestFile) -> bool:
    """Answers are redacted as they are journalled. A test that lost a value that way would fail on right code."""
    return MARK in file.content


def tests_not_run(path: str, content: bytes, results: list[TestResult]) -> list[str]:
    """List the file's tests that were skipped or, in Python, that were written and never collected."""
    failed_to_load = any(test.id == path for test in results)
    if failed_to_load:
        return []
    skipped = [test.id for test in results if test.outcome == "skipped"]
    collected = {test.id.partition("[")[0].rpartition("::")[2] for test in results}
    uncollected = [f"{path}::{name}" for name in _python_test_names(path, content) if name not in collected]
    return skipped + uncollected


def _python_test_names(path: str, content: bytes) -> list[str]:
    if not path.endswith(".py"):
        return []
    try:
        return list(_test_functions(ast.parse(content).body))
    except (SyntaxError, ValueError):  # The project's Python may be newer than ours.
        return []


def _test_functions(body: list[ast.stmt]) -> Iterator[str]:
    """Give the names of the tests. Fixtures are not tests, and nor is a fake's method such as `test_connection`."""
    for node in body:
        match node:
            case ast.ClassDef(name=name, bases=bases) if "Test" in " ".join([name, *map(ast.unparse, bases)]):
                yield from _test_functions(node.body)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) if name.startswith("test_"):
                if not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list):
                    yield name
