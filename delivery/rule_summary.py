"""A line for each of the verifier's five rules: whether it held, and on what evidence."""

from typing import NamedTuple

RULES = {
    "R1": "Real tests ran and passed",
    "R2": "The test command can fail",
    "R3": "The tests notice wrong results",
    "R4": "The base's tests still hold",
    "R5": "Build, lint and typecheck pass",
}


class RuleResult(NamedTuple):
    rule: str
    meaning: str
    outcome: str
    detail: str
