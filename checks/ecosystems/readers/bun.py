"""The results of `bun test`, read from its JUnit reports."""

import os
import re
from pathlib import Path

from gauntlet.checks.environment import TestEnvironment
from gauntlet.checks.results import read_junit
from gauntlet.core.records.evidence import TestResult


def _from_bun(test: TestResult) -> TestResult:
    if test.id.endswith("::(unhandled error)"):
        return test.model_copy(update={"id": test.file, "outcome": "error"})
    reworded_crash = re.search(r"not\.toThrow|Received promise that rejected", test.message)
    return test.model_copy(update={"asserted": test.asserted and not reworded_crash})


def read_results(environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
    files = sorted(reports.glob("bun*.xml"), key=os.path.getmtime)
    tests = [_from_bun(test) for file in files for test in read_junit(file, environment.root, environment.tree, folder)]
    return tests if files else None
