"""Adding a reviewer's tests to a tree, without ever replacing a file."""

import itertools
from pathlib import PurePosixPath

from ..core.answers import TestFile
from .run import Run, digest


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
    return run.commit(digest(contents), [commit], lambda: run.store.edited(commit, contents)), placed


def _numbered(path: PurePosixPath, number: int) -> PurePosixPath:
    """Keeps what marks a file as a test: test_a_2.py, a_2_test.go, a_2.test.js."""
    if number == 1:
        return path
    stem, dot, extensions = path.name.partition(".")
    ending = "_test" if stem.endswith("_test") else ""
    return path.with_name(f"{stem.removesuffix(ending)}_{number}{ending}{dot}{extensions}")
