"""What was measured, and how sure one can be of it."""

import math
import random
import statistics
from collections.abc import Sequence

from gauntlet.core.records.base import Record

ARMS = ("alone", "pipeline")
_Z = statistics.NormalDist().inv_cdf(0.975)
_RESAMPLES = 2000


class Result(Record):
    task: str
    arm: str
    status: str = ""
    """The arm's own word on its work. Empty while it is unfinished."""
    reason: str = ""
    passed: int = 0
    tests: int = 0
    calls: int = 0
    cost_usd: float | None = 0
    """None where the model's price is not known."""
    seconds: float = 0

    @property
    def solved(self) -> bool:
        return self.passed == self.tests > 0

    @property
    def falsely_clean(self) -> bool:
        return self.status == "clean" and not self.solved


class Results(Record):
    model: str
    runtime: str
    gauntlet: str
    budget_each_usd: float
    results: list[Result] = []

    def of(self, task: str, arm: str) -> Result:
        return next((each for each in self.results if (each.task, each.arm) == (task, arm)), Result(task=task, arm=arm))

    def having(self, result: Result) -> "Results":
        others = [each for each in self.results if (each.task, each.arm) != (result.task, result.arm)]
        return self.model_copy(update={"results": [*others, result]})

    def report(self) -> str:
        """Only the tasks that both arms finished count, so that the columns compare like with like."""
        tasks = dict.fromkeys(each.task for each in self.results)
        pairs = [[self.of(task, arm) for arm in ARMS] for task in tasks]
        pairs = [pair for pair in pairs if all(each.status for each in pair)]
        if not pairs:
            return "No task has been finished by both arms."
        columns = list(zip(*pairs, strict=True))
        rows = [
            ["Solved", *(share([each.solved for each in arm]) for arm in columns)],
            ["Called clean", *(share([each.status == "clean" for each in arm]) for arm in columns)],
            ["Called clean but wrong", *(share([each.falsely_clean for each in arm]) for arm in columns)],
            ["Dollars a task", *(mean([each.cost_usd for each in arm], 2) for arm in columns)],
            ["Seconds a task", *(mean([each.seconds for each in arm], 0) for arm in columns)],
        ]
        details = [[pair[0].task, *(f"{each.status}, {each.passed}/{each.tests}" for each in pair)] for pair in pairs]
        return "\n\n".join(
            [
                f"{self.model} on {self.runtime}, with 95% intervals in brackets.",
                _table("", rows),
                _table("Own word, hidden tests passed", details),
            ]
        )


def share(outcomes: Sequence[bool]) -> str:
    """With Wilson's interval, which stays honest at none and at all."""
    hits, count = sum(outcomes), len(outcomes)
    centre, spread = hits + _Z**2 / 2, _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    low, high = (abs(centre + sign * spread) / (count + _Z**2) for sign in (-1, 1))
    return f"{hits} of {count} ({low:.0%} to {high:.0%})"


def mean(values: Sequence[float | None], digits: int) -> str:
    """With a percentile bootstrap over the tasks."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "unknown"
    chance = random.Random(0)
    means = [statistics.fmean(chance.choices(known, k=len(known))) for _ in range(_RESAMPLES)]
    low, *_, high = statistics.quantiles(means, n=40)
    interval = f" ({low:.{digits}f} to {high:.{digits}f})" if len(known) > 1 else ""
    return f"{statistics.fmean(known):.{digits}f}{interval}"


def _table(corner: str, rows: list[list[str]]) -> str:
    lines = [[corner, "One agent alone", "Pipeline"], ["---"] * 3, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
