"""The caps on a mutant, which can make an honest loop endless. They follow from what the unbroken suite used."""

import sys
from collections.abc import Iterable

from gauntlet.checks.syntax import language_of
from gauntlet.core.processes.caps import Resources, cores, default_memory_mb

TIMES_THE_SUITE = 4
_SPARE = Resources(memory_mb=128, processes=256, disk_mb=256)
_COMPILED = ("go", "rust", "java", "kotlin", "c", "cpp", "csharp", "swift")


def mutant_caps(unbroken: Resources, files: Iterable[str]) -> Resources:
    """`files` are the suite's test files, and those that were edited."""
    spare = _SPARE
    if any(language_of(file) in _COMPILED for file in files):
        # A mutant must be compiled, where the unbroken code may have come from the compiler's cache.
        for_compilers = min(512 * cores(), default_memory_mb() // 4)
        spare = Resources(memory_mb=max(for_compilers, 512), processes=256 + 64 * cores(), disk_mb=8000)
    elif sys.platform != "linux":
        # Samples are rarer there, and can miss a runner's short-lived workers.
        spare = spare.most(Resources(memory_mb=128 * cores()))
    return Resources(
        memory_mb=TIMES_THE_SUITE * unbroken.memory_mb + spare.memory_mb,
        processes=TIMES_THE_SUITE * unbroken.processes + spare.processes,
        disk_mb=TIMES_THE_SUITE * unbroken.disk_mb + spare.disk_mb,
    )
