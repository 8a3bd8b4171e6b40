"""R4 for locked tests."""

from collections.abc import Sequence

from gauntlet.checks.rules.blocks import RuleResults, block_on
from gauntlet.checks.rules.r4_regressions import not_passing
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.evidence import TestResult


def judge_pinned(
    pinned: Sequence[TestResult], restored: SuiteResult, now: Sequence[TestResult], judgement: RuleResults
) -> None:
    """A waiver does not lift a pin, since the engine retires the pins that a ruling names."""
    remedy = "A locked test must stay as it is, and pass. Correct the code; if the test is wrong, appeal."
    present = {test.id: test for test in now}
    passing_files = {test.file for test in now if test.outcome == "passed"}
    blocked = {block.subject for block in judgement.blocks}
    opaque = any(block.rule == "R1" and block.unchecked and block.needs_user for block in judgement.blocks)
    blocks, seen_to_pass = [], []
    for test in pinned:
        current = present.get(test.id)
        if test.id in blocked or (current and current.failing) or judgement.waives_test(test, failure=True):
            continue
        if test.unloadable:
            if test.file not in passing_files and not opaque:
                blocks.append(block_on("R4", test, "is locked, and has no test that passes", "", remedy))
        elif current and current.outcome == "passed":
            seen_to_pass.append(test)
        else:
            what = "was skipped" if current else "no longer runs"
            blocks.append(block_on("R4", test, f"is locked, and {what}", "", remedy))
    for test, what, evidence in not_passing(seen_to_pass, restored, now, judgement):
        blocks.append(block_on("R4", test, f"{what}, in the form in which it was locked", evidence, remedy))
    judgement.add_many(blocks)
