"""What the verifier saw on one tree, and the verdict that follows from it."""

import re
from typing import Literal

from gauntlet.core.records.base import Record
from gauntlet.core.status import Status
from gauntlet.core.text import counted, one_line

Rule = Literal["R1", "R2", "R3", "R4", "R5"]


class TestResult(Record):
    id: str
    """Unique in the repository, and the same from tree to tree."""
    file: str = ""
    """From the repository's root."""
    outcome: Literal["passed", "failed", "error", "skipped"]
    """`error` is a test or file that could not be loaded or set up."""
    seconds: float = 0
    message: str = ""
    flaky: bool = False
    """It failed and then passed. `message` is the failure's."""
    line: int = 0
    """Where `file` defines it, if the runner says."""
    asserted: bool = False
    """It failed on a check of its own, and not because something crashed."""
    inline: bool = False
    """`file` is one of the project's sources, as for a doctest."""

    @property
    def failing(self) -> bool:
        return self.outcome in ("failed", "error")

    @property
    def unloadable(self) -> bool:
        """It stands for a whole file, whose tests could not be seen."""
        return self.outcome == "error" and self.id == self.file


class CommandRun(Record):
    kind: Literal["setup", "test", "build", "lint", "typecheck"]
    project: str = "."
    command: str
    source: str = ""
    """Where the command came from."""
    exit_code: int | None = None
    """None if it was stopped, by a time-out or a cap."""
    over_cap: str = ""
    """The cap that stopped it, such as "more than 500 MB of memory (sandbox.memory_mb)"."""

    @property
    def ending(self) -> str:
        """The exit code, or what stopped it."""
        if self.exit_code is not None:
            return str(self.exit_code)
        return "over a cap" if self.over_cap else "timed out"

    seconds: float = 0
    output: str = ""
    """Its last lines."""


class Probe(Record):
    """A failure planted in a test (R2), or a deliberate breakage of the code (R3)."""

    rule: Literal["R2", "R3"]
    file: str
    line: int = 0
    change: str
    noticed: bool
    noticed_by: str = ""


class Waiver(Record):
    subject: str
    """A test's id, name or file; a check such as `lint`; or a project's folder."""
    reason: str
    granted_by: str
    excuses_failure: bool = False
    """The test may even fail in its present form."""

    def covers(self, test: TestResult) -> bool:
        return names_test(self.subject, test)


def names_test(name: str, test: TestResult) -> bool:
    return name in names_of(test)


def names_of(test: TestResult) -> set[str]:
    """The test's file, its id, and the ends of these, with or without parameters or a Go subtest's name."""
    file, _, rest = test.id.partition("::")
    ids = {test.file, test.id, f"{file}::{rest.partition('[')[0]}", f"{file}::{rest.partition('/')[0]}"}
    names = ids | {each[cut.end() :] for each in ids for cut in re.finditer("::|/", each.partition("[")[0])}
    dotted = re.split("::|[/.]", test.id.partition("[")[0].replace(".py::", "::")) if rest else []
    return names | {".".join(dotted[at:]) for at in range(len(dotted))}  # As unittest prints it.


class Pin(Record):
    """Locked tests, which must be seen to pass in the form that they had at `commit`."""

    commit: str
    tests: list[TestResult]


class Block(Record):
    rule: Rule
    title: str
    evidence: str = ""
    remedy: str = ""
    subject: str = ""
    """What a waiver would have to name."""
    file: str = ""
    line: int = 0
    unchecked: bool = False
    """Nothing failed: the rule could not be checked."""
    needs_user: bool = False
    """No change to the code can mend it; a setting, flag or program can."""
    sandbox: bool = False
    """The sandbox is the likely cause, and `remedy` gives the flag."""
    ignored_file: str = ""
    """An ignored path of the user's whose absence is the likely cause."""


class Verification(Record):
    tree: str
    base: str | None = None
    """The base commit."""
    probed: bool = False
    """False until R2 and R3 have had their turn."""
    commands: list[CommandRun] = []
    tests: list[TestResult] = []
    probes: list[Probe] = []
    blocks: list[Block] = []
    waivers: list[Waiver] = []
    """Those that were needed."""
    notes: list[str] = []
    tools: dict[str, str] = {}
    """Program names and their versions."""
    seconds: float = 0

    @property
    def status(self) -> Status:
        if any(not block.unchecked for block in self.blocks):
            return Status.FAILED
        return Status.CLEAN if self.probed and not self.blocks else Status.NOT_REVIEWED

    @property
    def fixable(self) -> list[Block]:
        """The blocks that stand between this tree and its reviewers."""
        return [block for block in self.blocks if not (block.unchecked and block.needs_user)]

    def count(self, *outcomes: str) -> int:
        return sum(test.outcome in outcomes for test in self.tests)

    @property
    def reason(self) -> str:
        tally = f"{counted(self.count('passed'), 'test')} passed, {self.count('skipped')} skipped"
        if not self.blocks:
            return f"{tally}."
        first = min(self.blocks, key=lambda block: block.unchecked)
        more = f" and {len(self.blocks) - 1} more" if len(self.blocks) > 1 else ""
        return f"{first.rule}: {one_line(first.title).rstrip('.')}{more} ({tally})."
