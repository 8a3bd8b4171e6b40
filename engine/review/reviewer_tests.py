"""Adding a reviewer's tests to a tree, without ever replacing a file."""

import ast
import itertools
from collections.abc import Iterator
from pathlib import PurePosixPath

from gauntlet.checks.scanners.secrets import MARK
from gauntlet.core.records.answers import TestFile
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.filters import Filters
from gauntlet.engine.calls.edits import report_left_out
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys


def add_tests(run: Run, commit: str, files: list[TestFile]) -> tuple[str, list[TestFile]]:
    """A commit that has the files, and the files under the paths that they got there."""
    if not files:
        return commit, []
    paths = [PurePosixPath(path.lower()) for path in run.store.entries(commit)]
    # By name and not only by path: pytest cannot load two test modules of one name.
    taken = {part for path in paths for part in path.parts}
    plain_files = set(paths)
    placed = []
    for file in files:
        path = PurePosixPath(file.path)
        if plain_files.intersection(PurePosixPath(file.path.lower()).parents):
            path = PurePosixPath(path.name)  # One of its folders is a file or a link, which git would replace.
        path = next(each for n in itertools.count(1) if (each := _numbered(path, n)).name.lower() not in taken)
        taken.update(part.lower() for part in path.parts)
        plain_files.add(PurePosixPath(str(path).lower()))
        placed.append(file.model_copy(update={"path": str(path)}))
    contents = {file.path: file.content.encode() for file in placed}

    def with_tests() -> str:
        tree, left_out = Filters(run.store).add_files(commit, contents)
        report_left_out(run, "A reviewer", left_out)
        return tree

    return run.commit(keys.new_files(contents), [commit], with_tests), placed


def not_run(path: str, content: bytes, results: list[TestResult]) -> list[str]:
    """The tests of a file that loaded which were skipped or, in Python, were written but never collected."""
    if any(test.id == path for test in results):
        return []
    skipped = [test.id for test in results if test.outcome == "skipped"]
    seen = {test.id.partition("[")[0].rpartition("::")[2] for test in results}
    try:
        written = list(_tests_in(ast.parse(content).body)) if path.endswith(".py") else []
    except (SyntaxError, ValueError):  # The project's Python may be newer than ours.
        written = []
    return skipped + [f"{path}::{name}" for name in written if name not in seen]


def _tests_in(body: list[ast.stmt]) -> Iterator[str]:
    """Not fixtures, and not the methods of a helper such as a fake with `test_connection`."""
    for node in body:
        match node:
            case ast.ClassDef(name=name, bases=bases) if "Test" in " ".join([name, *map(ast.unparse, bases)]):
                yield from _tests_in(node.body)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) if name.startswith("test_"):
                if not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list):
                    yield name


def redaction_in(file: TestFile) -> str:
    """Answers are redacted as they are journalled, and a test that lost a value that way would fail on right code."""
    advice = "held what looks like a secret, which was redacted. Build such a value from parts at run time."
    return advice if MARK in file.content else ""


def _numbered(path: PurePosixPath, number: int) -> PurePosixPath:
    """Keeps what marks a file as a test: test_a_2.py, a_2_test.go, a_2.test.js."""
    if number == 1:
        return path
    stem, dot, extensions = path.name.partition(".")
    ending = "_test" if stem.endswith("_test") else ""
    return path.with_name(f"{stem.removesuffix(ending)}_{number}{ending}{dot}{extensions}")
