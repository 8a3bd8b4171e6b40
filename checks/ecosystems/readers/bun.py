"""The results of `bun test`, read from its JUnit reports."""

import os
import re
from pathlib import Path

from gauntlet.checks.results import read_junit
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree

# Bun reports these as failed assertions, but they only say that the code under test threw.
_REWORDED_CRASH = re.compile(r"not\.toThrow|Received promise that rejected")


def read_bun_reports(reports: Path, root: Path, tree: Tree, folder: str) -> list[TestResult] | None:
    """Return the results of each run of bun in turn, or None if it left no report in the `reports` folder."""
    files = sorted(reports.glob("bun*.xml"), key=os.path.getmtime)
    if not files:
        return None
    results = []
    for file in files:
        results += [_corrected(test) for test in read_junit(file, root, tree, folder)]
    return results


def _corrected(test: TestResult) -> TestResult:
    if test.id.endswith("::(unhandled error)"):  # Bun's stand-in for a file that could not load.
        return test.model_copy(update={"id": test.file, "outcome": "error"})
    if _REWORDED_CRASH.search(test.message):
        return test.model_copy(update={"asserted": False})
    return test
