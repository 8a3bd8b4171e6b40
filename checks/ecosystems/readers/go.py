"""The results of `go test`, read from its verbose output."""

import json
import re
from pathlib import Path

from gauntlet.checks.environment import TestEnvironment
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree, folder_of, join

_TEST_FUNCTION = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_OUTCOMES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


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


def read_results(environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
    module = re.search(r'(?m)^module\s+"?([^\s"]+)', environment.tree.text(join(folder, "go.mod")))
    places = _places(environment.tree, folder)
    output = re.sub(r'(?m)^\{"(Time|ImportPath)":.*\}\n', lambda event: json.loads(event[0]).get("Output", ""), output)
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
