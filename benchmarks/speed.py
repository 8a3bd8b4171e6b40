"""Time the engine and its schedule against a serial pipeline: python benchmarks/speed.py [SECTION ...]

Model time is scripted; git, tests, probes and analyzers are real. The baseline is given no overhead at all: it is the
sum of its calls' latencies and of its plain test runs, which are measured here.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import speed_workloads as workloads
from speed_harness import GAUNTLET, Harness

CASES = ("right first time", "failing tests", "three findings")


def compare(name, run, latencies, test_runs, suite):
    baseline, calls = sum(latencies) + test_runs * suite, run.calls
    kilobytes = sum(call["prompt_bytes"] for call in calls) / 1000
    print(
        f"{name:<38} {run.seconds:6.1f} s against {baseline:6.1f} s: {baseline / run.seconds:4.2f}x;"
        f" {len(calls)} calls against {len(latencies)}; {kilobytes:.0f} kB of prompts;"
        f" suite {suite:.1f} s",
        flush=True,
    )
    return baseline / run.seconds


def builds(harness, args):
    ratios = []
    for name, case, tasks in [*((f"build, {case}", case, 5) for case in CASES), ("build, one task", CASES[0], 1)]:
        run = harness.build(workloads.build_script(case, tasks))
        ratios.append(compare(name, run, *workloads.serial_build(case, tasks), harness.plain_suite(run.result["path"])))
    print(f"geometric mean of the five-task builds: {statistics.geometric_mean(ratios[:3]):.2f}x")


def quality(harness, args):
    generated = [f"part{n}.py" for n in range(1, 12)]
    for name, same_lines, slow in (
        ("separate files", False, False),
        ("same lines", True, False),
        ("slow suite", False, True),
    ):
        real = args.project and not slow
        files = None if real else workloads.project(11, cases=36 if slow else 4)
        path = harness.repository(files, args.project if real else None)
        rounds = harness.gauntlet("quality", "--project-dir", path, "--dry-run").result["rounds"]
        script = workloads.rounds_script(
            [r["name"] for r in rounds], path, args.files if real else generated, same_lines
        )
        suite = harness.plain_suite(path, install=bool(real))
        run = harness.gauntlet("quality", "--project-dir", path, script=script)
        outcomes = {each["outcome"] for each in run.result["rounds"]}
        assert outcomes == {"committed"}, run.result["rounds"]
        latencies = [workloads.ROUND] * (len(rounds) + sum(each["review"] for each in rounds))
        compare(f"quality, {name}", run, latencies, len(rounds), suite)


def engine(harness, args):
    """A step's cost is the slope between a short chain of tasks and a longer one, which leaves the tests out."""
    for files in (10, 20_000):
        data = {f"data/{n // 100}/{n}.txt": f"{n}\n" for n in range(files)}
        path, seconds = (
            harness.repository(data | {"pyproject.toml": workloads.MANIFEST} | workloads.part(2, work=3)),
            {},
        )
        for tasks in (1, 2, 22):
            run = harness.gauntlet(
                "refactor", path, "Add notes.", script=workloads.idle_script("refactor_architect", tasks)
            )
            seconds[tasks] = run.seconds
        print(f"engine, {files:,} files: {(seconds[22] - seconds[2]) / 20 * 1000:.0f} ms a step", flush=True)


def scale(harness, args):
    for tasks in (20, 200):
        run = harness.build(workloads.idle_script("architect", tasks))
        print(f"{tasks} tasks: {run.seconds:.1f} s, {run.megabytes:.0f} MB", flush=True)
    journal = Path(run.result["receipt"]).with_name("journal.jsonl")
    lines = journal.read_text().splitlines()
    call = next(entry for entry in map(json.loads, reversed(lines)) if entry.get("kind") == "call")
    for steps in (500, 5000):
        more = [json.dumps(call | {"key": f"more#{n}"}) for n in range(steps - run.result["calls"])]
        journal.write_text("\n".join([*lines, *more, ""]))
        path = run.result["path"]
        timed = {name: harness.gauntlet(*name.split(), path) for name in ("status", "report", "--resume")}
        print(f"{steps:,}-step journal:", ", ".join(f"{name} {each.seconds:.2f} s" for name, each in timed.items()))
    for count in (1000, 10_000):
        path = harness.repository(workloads.project(count // 100, cases=100, work=3))
        run, plain = harness.gauntlet("verify", path), harness.plain_suite(path)
        print(f"{count:,} tests: verify {run.seconds:.1f} s, {run.megabytes:.0f} MB; plain {plain:.1f} s")


def commands(harness, args):
    def best(*command):
        times = []
        for _ in range(10):
            started = time.perf_counter()
            subprocess.run(command, cwd=harness.folder, env=harness.env, capture_output=True)
            times.append(time.perf_counter() - started)
        return min(times)

    bare, helping = best(sys.executable, "-c", "pass"), best(*GAUNTLET, "--help")
    print(f"--help: {helping * 1000:.0f} ms, {helping / bare:.1f}x a bare Python start")
    print(f"doctor: {best(*GAUNTLET, 'doctor'):.2f} s; demo: {harness.gauntlet('demo').seconds:.1f} s")


def main():
    sections = {each.__name__: each for each in (builds, quality, engine, scale, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--project", help="a pytest project for the quality rounds, in place of a generated one")
    parser.add_argument("--files", nargs=11, help="its source files that the 11 rounds edit")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        harness = Harness(Path(folder))
        # Dependencies and analyzers are installed once for all projects, so that is left out of the times.
        path = harness.repository(workloads.project(1, work=3) if not args.project else None, args.project)
        harness.gauntlet("audit", path, script=workloads.passing_reviews(0))
        harness.build(workloads.idle_script("architect", 1))
        for name in args.sections:
            sections[name](harness, args)


if __name__ == "__main__":
    main()
