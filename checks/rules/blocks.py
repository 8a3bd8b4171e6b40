"""What the rules have found so far in one project, and the waivers that they drew on."""

from collections.abc import Sequence

from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import Block, Probe, Rule, TestResult, Waiver, names_of
from gauntlet.core.text import clip

MAX_BLOCKS = 25


class RuleResults:
    def __init__(self, offered: Sequence[Waiver]) -> None:
        self.blocks: list[Block] = []
        self.notes: list[str] = []
        self.used: list[Waiver] = []
        self.flaky_at_base: set[str] = set()
        self._offered: dict[str, list[Waiver]] = {}
        for waiver in offered:
            self._offered.setdefault(waiver.subject.removeprefix("./").rstrip("/") or ".", []).append(waiver)

    def waives(self, *subjects: str, failure: bool = False) -> bool:
        """Whether a waiver names one of these. If so, it goes on the record."""
        named = [waiver for subject in sorted(subjects) for waiver in self._offered.get(subject, [])]
        found = [waiver for waiver in named if waiver.excuses_failure or not failure]
        self.used += found[:1]
        return bool(found)

    def waives_test(self, test: TestResult, *, failure: bool = False) -> bool:
        return self.waives(*names_of(test), failure=failure)

    def add_many(self, blocks: Sequence[Block]) -> None:
        self.blocks += capped(blocks)


def block_on(rule: Rule, test: TestResult, what: str, evidence: str, remedy: str) -> Block:
    block = Block(rule=rule, title=f"{test.id} {what}", evidence=evidence, remedy=remedy)
    return block.model_copy(update={"subject": test.id, "file": test.file, "line": test.line})


def unchecked(rule: Rule, title: str, evidence: str, remedy: str) -> Block:
    """The rule could not be checked, and no change to the code would help."""
    return Block(rule=rule, title=title, evidence=evidence, remedy=remedy, unchecked=True, needs_user=True)


def last_lines(output: str, count: int = 100) -> str:
    return "\n".join(output[-10_000:].rstrip().split("\n")[-count:])


def capped(blocks: Sequence[Block]) -> list[Block]:
    """Return the first `MAX_BLOCKS` blocks, and one more that names the rest. One cause can fail thousands of tests."""
    shown = list(blocks[:MAX_BLOCKS])
    if rest := blocks[MAX_BLOCKS:]:
        names = clip("\n".join(block.subject for block in rest), 4000)
        title = f"The same holds for {len(rest):,} more"
        shown.append(rest[0].model_copy(update={"title": title, "evidence": names, "subject": "", "file": ""}))
    return shown


class Probed(Record):
    probes: list[Probe] = []
    blocks: list[Block] = []
    notes: list[str] = []

    @property
    def lasting(self) -> bool:
        return not self.blocks
