"""What a project's commands did on one tree."""

from gauntlet.core.processes.caps import Resources
from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import CommandRun, TestResult


class SuiteResult(Record):
    """What some of a project's commands did. After a failed setup, that is the only command."""

    commands: list[CommandRun] = []
    tests: list[TestResult] = []
    observed: bool = False
    """A runner was seen to start, so `tests` is all that it ran."""
    built: bool = False
    """The tests need the build command to have run."""
    tools: dict[str, str] = {}
    usage: Resources = Resources()
    """The most that the test command was seen to use."""

    @property
    def last(self) -> CommandRun:
        return self.commands[-1]

    @property
    def ids(self) -> set[str]:
        return {test.id for test in self.tests}

    @property
    def passed(self) -> set[str]:
        return {test.id for test in self.tests if test.outcome == "passed"}

    @property
    def lasting(self) -> bool:
        """Whether it may be kept. Any failure might be the machine's fault, and not the tree's."""
        return all(run.exit_code == 0 for run in self.commands) and not any(t.failing or t.flaky for t in self.tests)

    @property
    def cut_short(self) -> bool:
        """By a time-out, a cap or a failed setup, any of which may not happen again."""
        return any(run.exit_code is None or run.kind == "setup" for run in self.commands)
