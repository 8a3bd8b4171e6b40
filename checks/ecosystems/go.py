"""Go, with `go test`."""

import os
from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem, Selection, intercept
from gauntlet.checks.ecosystems.installs import go as installs
from gauntlet.checks.ecosystems.readers.go import _TEST_FUNCTION, read_results
from gauntlet.checks.environment import TestEnvironment
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree

_MOST_NAMES = 500


class Go(Ecosystem):
    name = "go"
    manifests = ("go.mod",)
    lockfiles = ("go.sum",)
    suffixes = (".go",)
    programs = ("go", "gotestsum")
    reads_output = True

    def commands(self, tree: Tree, folder: str) -> dict[CommandKind, Command]:
        manifest = tree.first(folder, "go.mod")
        return {"test": Command("go test ./...", manifest)} if manifest else {}

    async def prepare(self, bench: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        await installs.prepare(bench, folder, extra)

    async def relock(self, bench: TestEnvironment, folder: str, lockfile: str) -> None:
        await installs.relock(bench, folder, lockfile)

    def observe(self, bench: TestEnvironment, selection: Selection, reports: Path) -> dict[str, str]:
        # Under these names, only `go test` takes them: plain -v would also change what `go run` prints in a test.
        flags = "-test.v -test.count=1"
        if selection.ids is not None:
            names = {each.partition("::")[2].partition("/")[0] for each in selection.ids}
        else:
            names = set(_TEST_FUNCTION.findall("\n".join(bench.tree.texts(selection.files or ()).values())))
        if selection.files is not None and len(names) < _MOST_NAMES:
            flags += f" -test.run=^({'|'.join(sorted(filter(str.isidentifier, names)))})$"
        if os.name == "nt":
            return {"GOFLAGS": flags}
        # Makefiles often set GOFLAGS, or paste it into commands.
        return intercept(bench, reports, "go", f"export GOFLAGS=\"$GOFLAGS \"'{flags}'")

    def results(self, bench: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        return read_results(bench, folder, output, reports)
