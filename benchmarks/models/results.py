"""What was measured, and how sure one can be of it."""

import math
import random
import statistics
from collections.abc import Iterable, Sequence

from gauntlet.core.records.base import Record

ARMS = ("alone", "pipeline")
_Z = statistics.NormalDist().inv_cdf(0.975)
"""The standard deviations on each side of a 95% interval."""
_RESAMPLES = 2000


class Result(Record):
    """How one arm did on one task."""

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
        return self.tests > 0 and self.passed == self.tests

    @property
    def falsely_clean(self) -> bool:
        return self.status == "clean" and not self.solved


class Results(Record):
    """All the results for one model, as results.json holds them."""

    model: str
    runtime: str
    gauntlet: str
    budget_each_usd: float
    results: list[Result] = []

    def of(self, task: str, arm: str) -> Result:
        """Return an arm's result on a task, or a blank one if it has not begun."""
        for result in self.results:
            if result.task == task and result.arm == arm:
                return result
        return Result(task=task, arm=arm)

    def other_than(self, task: str, arm: str) -> list[Result]:
        return [result for result in self.results if (result.task, result.arm) != (task, arm)]

    def with_result(self, result: Result) -> "Results":
        """Return a copy with this result in place of any earlier one for its task and arm."""
        return self.model_copy(update={"results": [*self.other_than(result.task, result.arm), result]})

    def report(self) -> str:
        """Return the results as Markdown.

        Only the tasks that both arms finished count, so that the columns compare like with like.
        """
        tasks = self._finished_tasks()
        if not tasks:
            return "No task has been finished by both arms."
        alone = [self.of(task, "alone") for task in tasks]
        pipeline = [self.of(task, "pipeline") for task in tasks]

        pipeline_figures = _figures(pipeline)
        totals = [[name, figure, pipeline_figures[name]] for name, figure in _figures(alone).items()]
        details = zip(tasks, map(_detail, alone), map(_detail, pipeline), strict=True)
        return "\n\n".join(
            [
                f"{self.model} on {self.runtime}, with 95% intervals in brackets.",
                _table("", totals),
                _table("Own word, hidden tests passed", details),
            ]
        )

    def _finished_tasks(self) -> list[str]:
        finished = []
        for task in dict.fromkeys(result.task for result in self.results):
            if all(self.of(task, arm).status for arm in ARMS):
                finished.append(task)
        return finished


def _figures(results: list[Result]) -> dict[str, str]:
    """Return one arm's column of the summary, by the name of each row."""
    return {
        "Solved": share([result.solved for result in results]),
        "Called clean": share([result.status == "clean" for result in results]),
        "Called clean but wrong": share([result.falsely_clean for result in results]),
        "Dollars a task": mean([result.cost_usd for result in results], digits=2),
        "Seconds a task": mean([result.seconds for result in results], digits=0),
    }


def _detail(result: Result) -> str:
    return f"{result.status}, {result.passed}/{result.tests}"


def share(outcomes: Sequence[bool]) -> str:
    """Say how many outcomes are true, with Wilson's 95% interval, which stays honest at none and at all."""
    hits = outcomes.count(True)
    count = len(outcomes)
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    low = abs(centre - spread) / (count + _Z**2)  # With no hits, rounding could otherwise give "-0%".
    high = (centre + spread) / (count + _Z**2)
    return f"{hits} of {count} ({low:.0%} to {high:.0%})"


def mean(values: Sequence[float | None], digits: int) -> str:
    """Say what the mean is, with a 95% interval from a percentile bootstrap over the tasks."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "unknown"
    average = f"{statistics.fmean(known):.{digits}f}"
    if len(known) == 1:
        return average
    rng = random.Random(0)
    means = [statistics.fmean(rng.choices(known, k=len(known))) for _ in range(_RESAMPLES)]
    low, *_, high = statistics.quantiles(means, n=40)  # The first cut is at 2.5%, and the last at 97.5%.
    return f"{average} ({low:.{digits}f} to {high:.{digits}f})"


def _table(corner: str, rows: Iterable[Sequence[str]]) -> str:
    lines = [[corner, "One agent alone", "Pipeline"], ["---"] * 3, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
