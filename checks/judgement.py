"""What the rules have found so far on one tree, and the waivers that they drew on."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.evidence import Block, TestResult, Waiver
from ..core.text import clip

MAX_BLOCKS = 25


@dataclass
class Judgement:
    offered: Sequence[Waiver]
    used: list[Waiver] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def waives(self, *subjects: str) -> bool:
        return self._use([each for each in self.offered if posixpath.normpath(each.subject) in subjects])

    def waives_test(self, test: TestResult, *, failure: bool = False) -> bool:
        return self._use([each for each in self.offered if each.covers(test) and (each.excuses_failure or not failure)])

    def _use(self, waivers: list[Waiver]) -> bool:
        if waivers and waivers[0] not in self.used:
            self.used.append(waivers[0])
        return bool(waivers)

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
