"""The results of `cargo test`, read from its output."""

import posixpath
import re
from pathlib import Path

from ast_grep_py import SgNode, SgRoot

from gauntlet.checks.environment import TestEnvironment
from gauntlet.checks.syntax import is_test_module
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.path_kinds import is_test_file
from gauntlet.core.repo.tree import Tree, dig, folder_of, join

_TARGET = re.compile(r"(?m)^ +(?:Running (?:unittests )?(.+?) \(.*[\\/](\w+)-[0-9a-f]+(?:\.exe)?\)|Doc-tests (\S+))$")
# With --nocapture, what a test prints can come before its name, and between its name and its result.
_TEST = re.compile(r"(?m)\btest (\S+(?: - .+?)?) \.\.\. (ignored|ok$|FAILED$)?")
_CUT_SHORT = "The test process ended before its tests did.\n"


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


def read_results(environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
    tree, targets = environment.tree, list(_TARGET.finditer(output))
    if not targets:
        errors = re.findall(r"(?ms)^(error\S*: [^\n]*\n *--> (\S+?):\d+.*?)\n\n", output)
        files = {join(folder, name): text for text, name in reversed(errors)}
        return [TestResult(id=path, file=path, outcome="error", message=text) for path, text in files.items()] or None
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
                file, number = max(candidates, key=lambda place: _nearness(place[0], start, name), default=(start, 0))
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
