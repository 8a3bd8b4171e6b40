"""One agent alone against the whole pipeline, on one model, scored by tests that neither saw.

Run the same command again to resume. See docs/model-benchmark.md.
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
from scoring import Task, load_tasks, passed_share, require_runners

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


def parse() -> argparse.Namespace:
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


def one_model(args: argparse.Namespace) -> Settings:
    """Every role on one model, with no other to fall back or escalate to, and one cap for both arms."""
    given = [args.config] if args.config else []
    runtimes = load_settings(*given).runtimes
    if args.runtime not in runtimes:
        raise GauntletError(f"Unknown runtime {args.runtime!r}.", suggest(args.runtime, runtimes))
    only = dict.fromkeys(("light_model", "strong_model", "fallback"))
    return load_settings(
        *given,
        {
            "profile": "benchmark",
            "profiles": {"benchmark": [args.runtime]},
            "roles": {role: {"runtime": args.runtime, "model": None} for role in known_roles()},
            "runtimes": {args.runtime: only | {"model": args.model or runtimes[args.runtime].model}},
            "budget_usd": args.budget_each,
            "budget_counts_subscriptions": True,
            "delivery": {"push": False},
        },
    )


async def check(tasks: list[Task], settings: Settings) -> int:
    """A task is sound if only its reference passes, and its wrong solution is near enough to pass some tests."""
    faults = 0
    for task in tasks:
        scores = {name: await passed_share(task, files, settings.sandbox) for name, files in task.solutions().items()}
        (start, total), (reference, _), (wrong, _) = scores.values()
        verdict = "sound" if start < total and reference == total and 0 < wrong < total else "UNSOUND"
        faults += verdict != "sound"
        print(f"{task.name}: start {start}, wrong {wrong}, reference {reference} of {total}: {verdict}")
    return 1 if faults else 0


class Benchmark:
    def __init__(self, args: argparse.Namespace, settings: Settings) -> None:
        self._args, self._settings, self._out = args, settings, args.out.resolve()
        self._file = self._out / "results.json"
        # A plan may serve another model than the one that the settings name.
        route = asyncio.run(Dispatcher(settings, say, args.replay).prepare(["coder"]))["coder"]
        model = "Scripted answers" if args.replay else route.model
        wanted = Results(model=model, runtime=route.runtime, gauntlet=__version__, budget_each_usd=args.budget_each)
        self.results = Results.model_validate_json(self._file.read_bytes()) if self._file.exists() else wanted
        if self.results.model_copy(update={"results": []}) != wanted:
            raise GauntletError(f"{self._file} is for another model, version or --budget-each.", "Give another --out.")

    async def run(self, tasks: list[Task]) -> None:
        for task in tasks:
            for arm in ARMS:
                if not self.results.of(task.name, arm).status:
                    self._require_budget(task, arm)
                    await self._attempt(task, arm)

    def _require_budget(self, task: Task, arm: str) -> None:
        """An attempt begins only with its whole cap in hand, so that none is scored on less than the others had."""
        others = [each for each in self.results.results if (each.task, each.arm) != (task.name, arm)]
        left = self._args.budget - sum(each.cost_usd or 0 for each in others)
        if not left >= self._args.budget_each:
            raise Paused(
                f"{dollars(left)} is left, and an attempt may need {dollars(self._args.budget_each)}.",
                "Run it again with a higher --budget.",
            )

    async def _attempt(self, task: Task, arm: str) -> None:
        attempt = Attempt(task, self._out / task.name / arm, self._settings, self._args.replay)
        result, started = self.results.of(task.name, arm), time.monotonic()
        try:
            outcome = await (attempt.alone() if arm == "alone" else attempt.pipeline())
        finally:
            calls, seconds = attempt.calls(), round(result.seconds + time.monotonic() - started, 1)
            is_priced = any(call.cost_usd is not None for call in calls)
            used = {"calls": len(calls), "cost_usd": total_cost(calls) if is_priced else None, "seconds": seconds}
            self._save(task, arm, **used)
        passed, tests = await passed_share(task, outcome.files, self._settings.sandbox)
        self._save(task, arm, status=outcome.status, reason=one_line(outcome.reason), passed=passed, tests=tests)
        say(f"{task.name}, {arm}: {outcome.status}; {passed} of {tests} hidden tests pass")

    def _save(self, task: Task, arm: str, **values: object) -> None:
        self.results = self.results.having(self.results.of(task.name, arm).model_copy(update=values))
        write_atomically(self._file, self.results.model_dump_json(indent=1) + "\n")


def main(args: argparse.Namespace) -> int:
    known, settings = load_tasks(), one_model(args)
    for name in args.tasks or []:
        if name not in known:
            raise GauntletError(f"Unknown task {name!r}.", suggest(name, known))
    tasks = [known[name] for name in args.tasks or known]
    require_runners(tasks)
    if settings.sandbox.enabled and (problem := unavailable_because()):
        raise GauntletError(problem)
    if args.check:
        return asyncio.run(check(tasks, settings))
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
        sys.exit(main(parse()))
    except Stop as stop:
        say(stop)
        sys.exit(stop.status.exit_code)
    except Timeout:
        say("Another benchmark is using that folder. Wait for it, or give another --out.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
