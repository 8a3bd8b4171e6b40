"""What the rules have found so far on one tree, and the waivers that they drew on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..core.evidence import Block, TestResult, Waiver, names_of
from ..core.text import clip

MAX_BLOCKS = 25


class Waivers:
    def __init__(self, offered: Sequence[Waiver]) -> None:
        self._by_subject: dict[str, list[Waiver]] = {}
        for waiver in offered:
            self._by_subject.setdefault(waiver.subject.removeprefix("./").rstrip("/") or ".", []).append(waiver)
        self.used: dict[Waiver, None] = {}

    def find(self, subjects: Iterable[str], failure: bool = False) -> Waiver | None:
        found = (waiver for subject in sorted(subjects) for waiver in self._by_subject.get(subject, []))
        return next((waiver for waiver in found if waiver.excuses_failure or not failure), None)

    def use(self, waiver: Waiver | None) -> bool:
        if waiver:
            self.used[waiver] = None
        return waiver is not None


@dataclass
class Judgement:
    waivers: Waivers
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def waives(self, *subjects: str) -> bool:
        return self.waivers.use(self.waivers.find(subjects))

    def waives_test(self, test: TestResult, *, failure: bool = False) -> bool:
        return self.waivers.use(self.waivers.find(names_of(test), failure))

    def add_many(self, blocks: Sequence[Block]) -> None:
        """One cause can fail thousands of tests. Past a point, their names are enough."""
        self.blocks += blocks[:MAX_BLOCKS]
        if rest := blocks[MAX_BLOCKS:]:
            names = clip("\n".join(block.subject for block in rest), 4000)
            title = f"The same holds for {len(rest):,} more"
            self.blocks.append(
                rest[0].model_copy(update={"title": title, "evidence": names, "subject": "", "file": ""})
            )


def last_lines(output: str, count: int = 100) -> str:
    return "\n".join(output[-10_000:].rstrip().split("\n")[-count:])
