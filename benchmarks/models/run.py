"""One agent alone against the whole pipeline, on one model, scored by tests that neither saw.

Run the same command again to resume. See docs/reference/model-benchmark.md.
"""

import argparse
import asyncio
import sys
import time
from functools import partial
from pathlib import Path

from arms import Attempt
from filelock import FileLock, Timeout
from results import ARMS, Results
from scoring import Task, load_tasks, require_runners, score

from gauntlet import __version__
from gauntlet.core.config import known_roles, load_settings
from gauntlet.core.files import write_atomically
from gauntlet.core.records.receipt import total_cost
from gauntlet.core.sandbox.policy import unavailable_because
from gauntlet.core.settings import Settings
from gauntlet.core.status import GauntletError, Paused, Stop
from gauntlet.core.text import dollars, one_line, suggest
from gauntlet.runtimes.dispatch import Dispatcher

say = partial(print, file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--runtime", default="claude", help="claude (the default), codex, anthropic or openai")
    option("--model", help="default: the runtime's own")
    option("--config", type=Path, help="more Gauntlet settings, such as a local server's address")
    option("--budget", type=float, default=100, metavar="USD", help="for the whole benchmark (default: 100)")
    option("--budget-each", type=float, default=10, metavar="USD", help="for one arm on one task (default: 10)")
    option("--tasks", nargs="+", metavar="NAME", help="default: all")
    option("--out", type=Path, default=Path("workspace/model-benchmark"), help="for the results and the projects")
    option("--replay", type=lambda name: Path(name).resolve(), help="scripted answers, to test the benchmark itself")
    option("--check", action="store_true", help="call no model: score the reference and wrong solutions")
    return parser.parse_args()


def single_model_settings(args: argparse.Namespace) -> Settings:
    """Return settings with every role on one model, none to fall back or escalate to, and one cap for both arms."""
    config_files = [args.config] if args.config else []
    runtimes = load_settings(*config_files).runtimes
    if args.runtime not in runtimes:
        raise GauntletError(f"Unknown runtime {args.runtime!r}.", suggest(args.runtime, runtimes))
    runtime = {
        "model": args.model or runtimes[args.runtime].model,
        "light_model": None,
        "strong_model": None,
        "fallback": None,
    }
    overrides = {
        "profile": "benchmark",
        "profiles": {"benchmark": [args.runtime]},
        "roles": {role: {"runtime": args.runtime, "model": None} for role in known_roles()},
        "runtimes": {args.runtime: runtime},
        "budget_usd": args.budget_each,
        "budget_counts_subscriptions": True,
        "delivery": {"push": False},
    }
    return load_settings(*config_files, overrides)


def choose_tasks(names: list[str] | None) -> list[Task]:
    known = load_tasks()
    tasks = []
    for name in names or known:
        if name not in known:
            raise GauntletError(f"Unknown task {name!r}.", suggest(name, known))
        tasks.append(known[name])
    return tasks


async def check_tasks(tasks: list[Task], settings: Settings) -> int:
    """Score the tasks' own solutions, and return an exit code.

    A task is sound if only its reference passes, and its wrong solution is near enough to pass some tests.
    """
    exit_code = 0
    for task in tasks:
        solutions = task.solutions()
        start, total = await score(task, solutions["start"], settings.sandbox)
        reference, _ = await score(task, solutions["reference"], settings.sandbox)
        wrong, _ = await score(task, solutions["wrong"], settings.sandbox)
        if start < total and reference == total and 0 < wrong < total:
            verdict = "sound"
        else:
            verdict = "UNSOUND"
            exit_code = 1
        print(f"{task.name}: start {start}, wrong {wrong}, reference {reference} of {total}: {verdict}")
    return exit_code


class Benchmark:
    """Runs both arms on each task, and saves the results as it goes."""

    def __init__(self, args: argparse.Namespace, settings: Settings) -> None:
        self._args = args
        self._settings = settings
        self._out = args.out.resolve()
        self._file = self._out / "results.json"
        self.results = self._load_results()

    async def run(self, tasks: list[Task]) -> None:
        for task in tasks:
            for arm in ARMS:
                if not self.results.of(task.name, arm).status:
                    self._require_budget(task, arm)
                    await self._attempt(task, arm)

    def _load_results(self) -> Results:
        """Return the results so far. Refuse any that were measured on other terms."""
        args = self._args
        # Ask for the route, since a subscription may serve another model than the one that the settings name.
        route = asyncio.run(Dispatcher(self._settings, say, args.replay).prepare(["coder"]))["coder"]
        model = "Scripted answers" if args.replay else route.model
        blank = Results(model=model, runtime=route.runtime, gauntlet=__version__, budget_each_usd=args.budget_each)
        if not self._file.exists():
            return blank
        saved = Results.model_validate_json(self._file.read_bytes())
        if saved.model_copy(update={"results": []}) != blank:
            raise GauntletError(f"{self._file} is for another model, version or --budget-each.", "Give another --out.")
        return saved

    def _require_budget(self, task: Task, arm: str) -> None:
        """Pause unless an attempt's whole cap is left, so that none is scored on less than the others had."""
        spent = sum(result.cost_usd or 0 for result in self.results.other_than(task.name, arm))
        left = self._args.budget - spent
        if not left >= self._args.budget_each:  # Unlike `<`, this also stops a budget of NaN.
            raise Paused(
                f"{dollars(left)} is left, and an attempt may need {dollars(self._args.budget_each)}.",
                "Run it again with a higher --budget.",
            )

    async def _attempt(self, task: Task, arm: str) -> None:
        attempt = Attempt(task, self._out / task.name / arm, self._settings, self._args.replay)
        work = attempt.run_alone if arm == "alone" else attempt.run_pipeline
        started = time.monotonic()
        try:
            outcome = await work()
        finally:
            self._save_usage(attempt, arm, time.monotonic() - started)
        passed, tests = await score(task, outcome.files, self._settings.sandbox)
        self._save(task, arm, status=outcome.status, reason=one_line(outcome.reason), passed=passed, tests=tests)
        say(f"{task.name}, {arm}: {outcome.status}; {passed} of {tests} hidden tests pass")

    def _save_usage(self, attempt: Attempt, arm: str, more_seconds: float) -> None:
        """Save an attempt's calls, cost and time, with those from before any resume."""
        calls = attempt.calls()
        cost = None
        if any(call.cost_usd is not None for call in calls):
            cost = total_cost(calls)
        seconds = self.results.of(attempt.task.name, arm).seconds + more_seconds
        self._save(attempt.task, arm, calls=len(calls), cost_usd=cost, seconds=round(seconds, 1))

    def _save(self, task: Task, arm: str, **values: object) -> None:
        result = self.results.of(task.name, arm).model_copy(update=values)
        self.results = self.results.with_result(result)
        write_atomically(self._file, self.results.model_dump_json(indent=1) + "\n")


def main(args: argparse.Namespace) -> int:
    settings = single_model_settings(args)
    tasks = choose_tasks(args.tasks)
    require_runners(tasks)
    if settings.sandbox.enabled and (problem := unavailable_because()):
        raise GauntletError(problem)
    if args.check:
        return asyncio.run(check_tasks(tasks, settings))
    args.out.mkdir(parents=True, exist_ok=True)
    with FileLock(args.out / "lock", timeout=0):
        benchmark = Benchmark(args, settings)
        try:
            asyncio.run(benchmark.run(tasks))
        finally:
            print(benchmark.results.report())
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(parse_arguments()))
    except Stop as stop:
        say(stop)
        sys.exit(stop.status.exit_code)
    except Timeout:
        say("Another benchmark is using that folder. Wait for it, or give another --out.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
