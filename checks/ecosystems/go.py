"""Go: `go test`, read from its verbose output."""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem, Selection, intercept
from gauntlet.checks.environment import INSTALL_SECONDS, TestEnvironment, identity
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.path_kinds import is_aside, is_test_file
from gauntlet.core.repo.tree import Tree, folder_of, join
from gauntlet.core.sandbox.policy import Sandbox

_TEST_FUNCTION = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_OUTCOMES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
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
        bench.which("go")
        tree, top = bench.tree, bench.tree.store.checkout.subfolder
        # One command can test several modules, and Go takes a single folder of downloads.
        tested = [folder_of(path) for path in tree.under(top) if Path(path).name == "go.mod"]
        tested = [each for each in tested if not is_aside(f"{each}/") and not is_test_file(f"{each}/")]
        tested = [each for each in tested if any(path.endswith("_test.go") for path in tree.under(each))]
        modules = sorted(each for each in {folder, *tested} if join(each, "go.mod") in tree)
        vendored = [each for each in modules if join(each, "vendor/modules.txt") in tree]

        async def install(cached: Path, sandbox: Sandbox) -> str:
            folders = {"GOMODCACHE": str(cached / "modules"), "GOCACHE": str(cached / "builds")}
            sandbox = sandbox.allowing(env=folders | {"GOFLAGS": "-modcacherw"})
            (cached / "builds").mkdir()
            for module in modules:
                if module not in vendored:
                    await bench.must(["go", "mod", "download"], bench.root / module, sandbox)
                # Compiles what tests import, and runs none. The standard package serves if the project's are broken.
                warming = ["go", "test", "-exec=true", "./...", "unicode/utf16"]
                await sandbox.run(warming, cwd=bench.root / module, timeout=INSTALL_SECONDS)
            return await bench.must(["go", "env", "GOVERSION"], bench.root / folder, sandbox)

        # From the whole tree, since `replace` and go.work lead anywhere in it.
        manifests = tree.texts(path for path in tree.files if Path(path).name in ("go.mod", "go.work"))
        needs = re.findall(r"(?m)^.*\S v\d.*|^(?:go|toolchain) .*", "\n".join(manifests.values()))
        key = needs, modules, vendored, identity("go", bench.sandbox)
        cached = await bench.dependencies(self.name, key, install)
        # The compiler must write to its cache, so tests get one of their own that only links to the shared entries.
        builds = bench.kept / cached.name
        await asyncio.to_thread(_link_entries, cached / "builds", builds)
        variables = {"GOMODCACHE": str(cached / "modules"), "GOCACHE": str(builds), "GOPROXY": "off"}
        bench.sandbox = bench.sandbox.allowing(writable=[builds], env=variables)

    async def relock(self, bench: TestEnvironment, folder: str, lockfile: str) -> None:
        sandbox = bench.sandbox.for_installing().allowing(env={"GOFLAGS": "-mod=mod -modcacherw"})
        await bench.must(["go", "list", "-deps", "-test", "./..."], bench.root / folder, sandbox)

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
        module = re.search(r'(?m)^module\s+"?([^\s"]+)', bench.tree.text(join(folder, "go.mod")))
        places = _places(bench.tree, folder)
        output = re.sub(
            r'(?m)^\{"(Time|ImportPath)":.*\}\n', lambda event: json.loads(event[0]).get("Output", ""), output
        )
        tests, at, seen = [], 0, False
        for end in re.finditer(r"(?m)^(ok  |FAIL|\?   )\t(\S+)(.*)$", output):
            text, at = output[at : end.start()], end.end()
            if not module or not f"{end[2]}/".startswith(f"{module[1]}/"):
                continue
            seen, package = True, join(folder, f".{end[2].removeprefix(module[1])}")
            functions = places.get(package, {})
            results = _package_results(text, functions, package)
            tests += results
            if end[1] == "FAIL" and not results:  # It did not compile, or it crashed before its first test.
                errors = "\n".join(re.findall(r"(?m)^\S+\.go:\d+:.*", output)) or (text or output)[-2000:]
                files = {file for file, _ in functions.values()}
                at_fault = {file for file in files if f"{Path(file).name}:" in errors} or files or {package}
                tests += [TestResult(id=file, file=file, outcome="error", message=errors) for file in sorted(at_fault)]
        return tests if seen else None


def _link_entries(source: Path, target: Path) -> None:
    if not target.exists():
        draft = target.with_name(f"{target.name}-{os.urandom(4).hex()}")
        link = shutil.copyfile if os.name == "nt" else os.symlink
        shutil.copytree(source, draft, ignore=shutil.ignore_patterns("*.txt"), copy_function=link)
        try:
            draft.rename(target)
        except OSError:
            shutil.rmtree(draft)  # Another bench was first.


def _places(tree: Tree, folder: str) -> dict[str, dict[str, tuple[str, int]]]:
    """For each package, the file and line of each test function."""
    places: dict[str, dict[str, tuple[str, int]]] = {}
    for path, text in tree.texts(path for path in tree.under(folder) if path.endswith("_test.go")).items():
        for number, line in enumerate(text.split("\n"), 1):
            if found := _TEST_FUNCTION.match(line):
                places.setdefault(folder_of(path), {})[found[1]] = path, number
    return places


def _package_results(text: str, places: dict[str, tuple[str, int]], package: str) -> list[TestResult]:
    said: dict[str, list[str]] = {}
    ended: dict[str, tuple[str, float]] = {}
    current = ""
    for line in text.split("\n"):
        if event := re.search(r"=== (?:RUN|CONT|NAME|PAUSE) +(\S+)$", line):
            said.setdefault(current := event[1], [])
        elif event := re.search(r"--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)$", line):
            said.setdefault(current := event[2], [])
            if ended.get(current, ("",))[0] != "failed":
                ended[current] = _OUTCOMES[event[1]], float(event[3])
        elif current and line not in ("PASS", "FAIL"):
            said[current].append(line.strip())
    crashed = bool(re.search(r"(?m)^(panic|fatal error): ", text))
    results = []
    for name, lines in said.items():
        file, number = places.get(name.partition("/")[0], (package, 0))
        outcome, seconds = ended.get(name, ("failed", 0))
        message = "" if outcome == "passed" else "\n".join(lines).strip()
        message = message if name in ended else f"It never finished: the test process ended first.\n{message}"
        fields = {"outcome": outcome, "seconds": seconds, "line": number, "message": message}
        asserted = outcome == "failed" and name in ended and not crashed
        results.append(
            TestResult.model_validate({"id": f"{file}::{name}", "file": file, "asserted": asserted, **fields})
        )
    return results
