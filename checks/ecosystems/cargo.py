"""Rust: `cargo test`, read from its output."""

import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ast_grep_py import SgNode, SgRoot

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem
from gauntlet.checks.environment import TestEnvironment, identity
from gauntlet.checks.syntax import is_test_module
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.path_kinds import is_test_file
from gauntlet.core.repo.tree import Tree, dig, folder_of, join
from gauntlet.core.sandbox.policy import Sandbox

_TARGET = re.compile(r"(?m)^ +(?:Running (?:unittests )?(.+?) \(.*[\\/](\w+)-[0-9a-f]+(?:\.exe)?\)|Doc-tests (\S+))$")
# With --nocapture, what a test prints can come before its name, and between its name and its result.
_TEST = re.compile(r"(?m)\btest (\S+(?: - .+?)?) \.\.\. (ignored|ok$|FAILED$)?")
_CUT_SHORT = "The test process ended before its tests did.\n"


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

    async def prepare(self, bench: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        tree, lockfile = bench.tree, bench.root / folder / "Cargo.lock"
        bench.which("cargo")

        async def install(cached: Path, sandbox: Sandbox) -> str:
            if join(folder, "Cargo.toml") in tree:
                committed = lockfile.read_bytes() if lockfile.is_file() else None
                vendoring = ["cargo", "vendor", "--respect-source-config", str(cached / "crates")]
                said = await bench.must(vendoring, bench.root / folder, sandbox)
                # It ends with the settings that replace each registry and repository with the folder.
                (cached / "config.toml").write_text("".join(re.findall(r"(?ms)^\[source\..*", said)), "utf-8")
                if committed is not None:
                    lockfile.write_bytes(committed)
                elif lockfile.is_file():
                    shutil.move(lockfile, cached)
            return await bench.must(["cargo", "--version"], bench.root / folder, sandbox)

        # From the whole tree, since a workspace or a path dependency can be anywhere in it.
        manifests = tree.texts(path for path in tree.files if Path(path).name in ("Cargo.toml", "Cargo.lock"))
        needs = [re.sub(r"(?ms)^\[package\].*?(?=^\[|\Z)", "", text) for text in manifests.values()]
        cached = await bench.dependencies(self.name, (folder, needs, identity("cargo", bench.sandbox)), install)
        # Cargo finds what changed by the files' times, so a build folder must stay with one worktree.
        home, builds = bench.scratch / "cargo", bench.kept / f"cargo-{bench.root.parent.name}"
        home.mkdir(exist_ok=True)
        builds.mkdir(exist_ok=True)
        if (cached / "config.toml").is_file():
            shutil.copy(cached / "config.toml", home)
        if (cached / "Cargo.lock").is_file() and not os.path.lexists(lockfile):
            shutil.copy(cached / "Cargo.lock", lockfile)  # Without one, Cargo refuses a vendored git dependency.
        variables = {"CARGO_HOME": str(home), "CARGO_TARGET_DIR": str(builds), "CARGO_NET_OFFLINE": "true"}
        bench.sandbox = bench.sandbox.allowing(writable=[home, builds], env=variables)

    async def relock(self, bench: TestEnvironment, folder: str, lockfile: str) -> None:
        await bench.must(["cargo", "update", "--workspace"], bench.root / folder, bench.sandbox.for_installing())

    def results(self, bench: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        tree, targets = bench.tree, list(_TARGET.finditer(output))
        if not targets:
            errors = re.findall(r"(?ms)^(error\S*: [^\n]*\n *--> (\S+?):\d+.*?)\n\n", output)
            files = {join(folder, name): text for text, name in reversed(errors)}
            return [
                TestResult(id=path, file=path, outcome="error", message=text) for path, text in files.items()
            ] or None
        sources = tree.texts(path for path in tree.under(folder) if path.endswith(".rs"))
        places: dict[str, list[tuple[str, int]]] = {}
        for path, source in sources.items():
            for number, line in enumerate(source.split("\n"), 1):
                for name in re.findall(r"\bfn (\w+)\(", line):
                    places.setdefault(name, []).append((path, number))
        tests = []
        for target, end in zip(targets, [*(each.start() for each in targets[1:]), len(output)], strict=True):
            text = output[target.end() : end]
            messages = dict(re.findall(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)", text))
            start = _target_file(tree, folder, target[1] or "", target[2] or target[3])
            failed = "".join(re.findall(r"(?m)^failures:\n((?:    .+\n)+)\ntest result: ", text))
            if cut_short := bool(re.search(r"(?m)^running \d+ test", text)) and "test result: " not in text:
                tests.append(TestResult(id=start, file=start, outcome="error", message=_CUT_SHORT + text[-2000:]))
            for title, word in _TEST.findall(text):
                if cut_short and not word:
                    continue
                name = title.removesuffix(" - should panic")
                if doctest := re.match(r"(\S+) - (.*?) ?\(line \d+\)", title):
                    file, number, short = join(folder, doctest[1]), 0, f"doc {doctest[2]}"
                else:
                    candidates = places.get(name.rpartition("::")[2], [])
                    file, number = max(
                        candidates, key=lambda place: _nearness(place[0], start, name), default=(start, 0)
                    )
                    short = name
                message, failing = messages.get(name, "").strip(), word == "FAILED" or f"    {name}\n" in failed
                result = TestResult(
                    id=f"{file}::{short}",
                    file=file,
                    outcome="failed" if failing else "skipped" if word == "ignored" else "passed",
                    line=number,
                    message=message,
                    asserted=failing and _asserted(message or text, folder, sources),
                    inline=not is_test_file(file),
                )
                tests.append(result)
        return tests

    def mixes_tests_in(self, path: str) -> bool:
        return path.endswith(".rs")

    def with_tests_of(self, path: str, old: str, new: str) -> str:
        before, now = ([text[start:end] for start, end in _test_items(text)] for text in (old, new))
        if before == now:
            return new
        for start, end in reversed(_test_items(new)):
            new = new[:start] + new[end:]
        return "\n".join([new, *before, ""])


def _test_items(text: str) -> list[tuple[int, int]]:
    """Where the file's own tests are, with their attributes."""

    def first(node: SgNode) -> SgNode:
        before = node.prev()
        return first(before) if before and before.kind() == "attribute_item" else node

    items = [node for node in SgRoot(text, "rust").root().children() if is_test_module(node)]
    return [(first(node).range().start.index, node.range().end.index) for node in items]


def _target_file(tree: Tree, folder: str, path: str, crate: str) -> str:
    """Cargo names a target from its own package's folder, which in a workspace is not the project's."""
    packages = [folder_of(each) for each in tree.under(folder) if posixpath.basename(each) == "Cargo.toml"]
    found = [each for each in packages if join(each, path) in tree] or [folder]
    names = {
        str(dig(tree.toml(join(each, "Cargo.toml")), "package").get("name")).replace("-", "_"): each for each in found
    }
    return join(names.get(crate, found[0]), path)


def _nearness(path: str, target: str, name: str) -> tuple[bool, int, bool]:
    modules = set(name.split("::")[:-1])
    inside = path.startswith(f"{folder_of(target)}/")
    return inside, len(modules & set(path.removesuffix(".rs").split("/"))), path == target


def _asserted(message: str, folder: str, sources: dict[str, str]) -> bool:
    """Whether the panic came from an assertion in the test, and not from the code under it."""
    panic = re.search(r"panicked at (\S+?):(\d+):\d+:\n(.*)", message)
    if not panic:
        return "did not panic" in message
    path, number = join(folder, panic[1]), int(panic[2])
    source = sources.get(path, "")
    offset = len("\n".join(source.split("\n")[:number]))
    in_test = is_test_file(path) or any(start <= offset <= end for start, end in _test_items(source))
    is_doctest = "Test executable failed" in message and panic[3].startswith("assertion")
    return is_doctest or (in_test and not re.match(r"called `|attempt to|index out of", panic[3]))
