"""Rust, with `cargo test`."""

from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem
from gauntlet.checks.ecosystems.installs import cargo as installs
from gauntlet.checks.ecosystems.readers.cargo import _test_items, read_results
from gauntlet.checks.environment import TestEnvironment
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree, join


class Cargo(Ecosystem):
    name = "cargo"
    manifests = ("Cargo.toml",)
    lockfiles = ("Cargo.lock",)
    suffixes = (".rs",)
    programs = ("cargo",)
    reads_output = True

    def commands(self, tree: Tree, folder: str) -> dict[CommandKind, Command]:
        if not (manifest := tree.first(folder, "Cargo.toml")):
            return {}
        # Without --no-fail-fast, one failing target would hide the others' results.
        members = " --workspace" if "workspace" in tree.toml(manifest) else ""
        return {"test": Command(f"cargo test{members} --no-fail-fast", manifest)}

    def includes(self, tree: Tree, folder: str, nested: str) -> bool:
        return "workspace" in tree.toml(join(folder, "Cargo.toml"))

    async def prepare(self, environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        await installs.prepare(environment, folder, extra)

    async def relock(self, environment: TestEnvironment, folder: str, lockfile: str) -> None:
        await installs.relock(environment, folder, lockfile)

    def results(self, environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        return read_results(environment, folder, output, reports)

    def mixes_tests_in(self, path: str) -> bool:
        return path.endswith(".rs")

    def with_tests_of(self, path: str, old: str, new: str) -> str:
        before, now = ([text[start:end] for start, end in _test_items(text)] for text in (old, new))
        if before == now:
            return new
        for start, end in reversed(_test_items(new)):
            new = new[:start] + new[end:]
        return "\n".join([new, *before, ""])
