"""Finding the earlier tests that do not pass on the new code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from gauntlet.checks.rules.blocks import RuleResults, last_lines
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.evidence import TestResult


def not_passing(
    tests: Sequence[TestResult], restored: SuiteResult, now: Sequence[TestResult], judgement: RuleResults
) -> Iterator[tuple[TestResult, str, str]]:
    """The tests that do not pass in `restored`, each with what it does instead and the evidence."""
    results = {test.id: test for test in restored.tests}
    already_blocked = {block.subject for block in judgement.blocks} - {""}
    known_flaky = judgement.flaky_at_base | {test.id for test in now if test.flaky}
    expected = Counter(_family(test) for test in tests)
    passing = Counter(_family(test) for test in restored.tests if test.outcome == "passed")
    names_now = {_name(test) for test in now if test.inline and test.outcome == "passed"}
    ran_now, red = {test.id for test in now}, _has_failures(judgement)
    for test in tests:
        if {test.id, test.file} & already_blocked:
            continue
        if result := results.get(test.id):
            if result.outcome == "passed" and (not result.flaky or test.id in known_flaky):
                continue
        else:
            respelled = passing[_family(test)] >= expected[_family(test)]  # Parameters can differ in each run.
            moved = test.inline and _name(test) in names_now  # A test inside the code moves with it.
            if respelled or moved or (red and test.id not in ran_now):
                continue
        if result := result or results.get(test.file):
            verb = "fails" if result.failing else "is flaky" if result.flaky else "is skipped"
            yield test, f"{verb} on the new code", result.message
        else:
            yield test, "does not run on the new code", last_lines(restored.last.output, 30)


def _has_failures(judgement: RuleResults) -> bool:
    """A crash can keep other tests from running. Until it is mended, their absence says nothing."""
    return any(block.rule == "R1" and block.file for block in judgement.blocks)


def _family(test: TestResult) -> str:
    return test.id.partition("[")[0]


def _name(test: TestResult) -> str:
    return re.split(r"::|\.", _family(test))[-1]
