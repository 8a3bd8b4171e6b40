"""What Gauntlet adds to each command that it runs: python benchmarks/command_overhead.py"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings

RUNS = 100
CASES = {
    "No sandbox": SandboxSettings(enabled=False),
    "Sandbox": SandboxSettings(enabled=True),
    "Sandbox, with an allowed port": SandboxSettings(enabled=True, ports=[45870]),
}


async def median_seconds(sandbox, folder):
    """Return how long the sandbox takes to run a command that does nothing."""
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        done = await sandbox.run(["true"], cwd=folder, timeout=10)
        times.append(time.perf_counter() - started)
        assert done.exit_code == 0, done.output
    return statistics.median(times)


async def measure(folder):
    for name, settings in CASES.items():
        sandbox = Sandbox.create(settings).allowing(writable=[folder])
        seconds = await median_seconds(sandbox, folder)
        print(f"{name}: {seconds * 1000:.0f} ms, the median of {RUNS}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch)))
