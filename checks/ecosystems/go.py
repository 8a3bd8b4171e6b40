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

    async def prepare(self, environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        await installs.prepare(environment, folder, extra)

    async def relock(self, environment: TestEnvironment, folder: str, lockfile: str) -> None:
        await installs.relock(environment, folder, lockfile)

    def observe(self, environment: TestEnvironment, selection: Selection, reports: Path) -> dict[str, str]:
        # Under these names, only `go test` takes them: plain -v would also change what `go run` prints in a test.
        flags = "-test.v -test.count=1"
        if selection.ids is not None:
            names = {each.partition("::")[2].partition("/")[0] for each in selection.ids}
        else:
            names = set(_TEST_FUNCTION.findall("\n".join(environment.tree.texts(selection.files or ()).values())))
        if selection.files is not None and len(names) < _MOST_NAMES:
            flags += f" -test.run=^({'|'.join(sorted(filter(str.isidentifier, names)))})$"
        if os.name == "nt":
            return {"GOFLAGS": flags}
        # Makefiles often set GOFLAGS, or paste it into commands.
        return intercept(environment, reports, "go", f"export GOFLAGS=\"$GOFLAGS \"'{flags}'")

    def results(self, environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        return read_results(environment, folder, output, reports)
