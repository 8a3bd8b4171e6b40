"""The resource caps for a mutant's run. A mutant can make an honest loop endless."""

import sys
from collections.abc import Iterable

from gauntlet.checks.syntax import language_of
from gauntlet.core.processes.caps import Resources, cores, default_memory_mb

TIMES_THE_SUITE = 4
_SPARE = Resources(memory_mb=128, processes=256, disk_mb=256)
_COMPILED = ("go", "rust", "java", "kotlin", "c", "cpp", "csharp", "swift")


def mutant_caps(suite_usage: Resources, files: Iterable[str]) -> Resources:
    """Return a few times what the suite used on the real code, with some to spare.

    `files` are the suite's test files and those that were edited. They show whether a compiler will run.
    """
    spare = _spare(files)
    return Resources(
        memory_mb=TIMES_THE_SUITE * suite_usage.memory_mb + spare.memory_mb,
        processes=TIMES_THE_SUITE * suite_usage.processes + spare.processes,
        disk_mb=TIMES_THE_SUITE * suite_usage.disk_mb + spare.disk_mb,
    )


def _spare(files: Iterable[str]) -> Resources:
    if any(language_of(file) in _COMPILED for file in files):
        # A mutant must be compiled, whereas the real code may have come from the compiler's cache.
        for_compilers = min(512 * cores(), default_memory_mb() // 4)
        return Resources(memory_mb=max(for_compilers, 512), processes=256 + 64 * cores(), disk_mb=8000)
    if sys.platform != "linux":
        # Usage is sampled less often there, so the suite's figure can miss a runner's short-lived workers.
        return _SPARE.larger(Resources(memory_mb=128 * cores()))
    return _SPARE
