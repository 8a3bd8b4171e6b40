"""Reading what test runners report: the observers' own lines, and JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gauntlet.core.documents import parse_json
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree, join
from gauntlet.core.text import clip

MAX_MESSAGE = 4000
_UNFINISHED = "It started and never finished: it hung, or it ended the test process."
# A message that begins with an exception other than a failed check, such as java.lang.NullPointerException.
_CRASH = re.compile(r"^\W*(\w+\.)*(?!Assert|Comparison|Expectation)\w+(Error|Exception)\b|^panic")
_SUFFIX = re.compile(r"\.\w+$")
_DECIMAL = re.compile(r"\d{1,15}(\.\d+)?")
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# The elements that a JUnit test case can hold, and the outcome that each means. The first that is there decides.
_JUNIT_OUTCOMES: dict[str, Literal["failed", "skipped"]] = {
    "failure": "failed",
    "error": "failed",
    "skipped": "skipped",
}


def read_observed(reports: Path) -> list[TestResult] | None:
    """Return the results that the observers wrote in this folder, or None if none of them saw a runner start."""
    file = reports / "results.jsonl"
    if file.is_symlink() or not file.is_file():
        return None
    results = []
    unfinished: dict[str, dict[str, Any]] = {}
    saw_runner = False
    with file.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            try:
                fields = parse_json(line)
                if "runner" in fields:
                    saw_runner = True
                elif fields["outcome"] == "started":
                    unfinished[fields["id"]] = fields
                else:
                    unfinished.pop(fields["id"], None)
                    results.append(_observed_result(fields))
            except (ValueError, KeyError, TypeError):
                continue  # The line was cut short when the process was ended. Its test stays unfinished.
    for fields in unfinished.values():
        results.append(_observed_result(fields | {"outcome": "failed", "message": _UNFINISHED}))
    return results if results or saw_runner else None


def _observed_result(fields: dict[str, Any]) -> TestResult:
    # JSON can carry half of a surrogate pair, which no UTF-8 file can.
    texts = {key: value.encode(errors="replace").decode() for key, value in fields.items() if isinstance(value, str)}
    return TestResult.model_validate(fields | texts)


def read_junit(file: Path, root: Path, tree: Tree, folder: str) -> list[TestResult]:
    """Return the results in a JUnit report on the project in `folder`, whose tree is checked out at `root`.

    Raises ElementTree.ParseError, or LookupError or ValueError for an encoding that cannot be read.
    """
    files_by_ending = _files_by_ending(tree, folder)
    absolute_folder = (root / folder).as_posix()
    results = []
    for suite in ElementTree.parse(file).iter():
        for case in suite.iterfind("{*}testcase"):
            stated_file = case.get("file") or suite.get("file") or ""
            path = join(folder, stated_file.removeprefix(f"{absolute_folder}/"))
            if path not in tree:
                path = _guess_file(case.get("classname", ""), files_by_ending)
            results.append(_junit_result(case, path, folder))
    return results


def _files_by_ending(tree: Tree, folder: str) -> dict[str, str]:
    """Return the folder's files by each ending of their paths: src/Fee.java by `src/Fee` and by `Fee`."""
    by_stem = {_SUFFIX.sub("", path): path for path in tree.under(folder)}
    by_ending = {}
    for stem, path in by_stem.items():
        parts = stem.split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])] = path
    return by_ending


def _guess_file(classname: str, files_by_ending: dict[str, str]) -> str:
    """Return the file that a case's `classname` stands for, or an empty string if there is none."""
    as_path = classname.replace(".", "/")
    guesses = [
        _SUFFIX.sub("", classname),  # test/fees.js
        as_path,  # shop.FeeTest
        as_path.rpartition("/")[0],  # tests.test_fees.Fees
    ]
    for guess in guesses:
        if guess in files_by_ending:
            return files_by_ending[guess]
    return ""


def _junit_result(case: Element, path: str, folder: str) -> TestResult:
    tag, message = _junit_problem(case)
    id_parts = [path or folder, case.get("classname", ""), case.get("name", "")]
    return TestResult(
        id="::".join(filter(None, id_parts)),
        file=path,
        outcome=_JUNIT_OUTCOMES.get(tag, "passed"),
        seconds=_number(case.get("time", "")),
        line=int(_number(case.get("line", ""))),
        message=message,
        asserted=tag == "failure" and not _CRASH.search(message),
    )


def _junit_problem(case: Element) -> tuple[str, str]:
    """Return the tag of the element that says why a case did not pass, and its message. Both are empty if it passed."""
    for tag in _JUNIT_OUTCOMES:
        problem = case.find(f"{{*}}{tag}")
        if problem is not None:
            return tag, _junit_message(problem)
    return "", ""


def _junit_message(problem: Element) -> str:
    """Return "type: message: text", without whatever the text already says."""
    message = (problem.text or "").strip()
    for attribute in ("message", "type"):
        prefix = problem.get(attribute, "").strip()
        if prefix not in message:
            message = f"{prefix}: {message}".removesuffix(": ")
    return message


def _number(text: str) -> float:
    return float(text) if _DECIMAL.fullmatch(text) else 0


def normalize_results(results: Iterable[TestResult], root: Path) -> list[TestResult]:
    """Give each result an id of its own, and a message that is the same in any checkout."""
    seen: Counter[str] = Counter()
    normalized = []
    for result in results:
        seen[result.id] += 1
        if seen[result.id] > 1:
            if result.id == result.file:
                continue  # Each parallel worker reports a file that cannot load.
            result = result.model_copy(update={"id": f"{result.id}[{seen[result.id]}]"})
        if result.message:
            result = result.model_copy(update={"message": clip(normalize_output(result.message, root), MAX_MESSAGE)})
        normalized.append(result)
    return normalized


def normalize_output(output: str, root: Path) -> str:
    """Return a command's output without terminal escapes, and with its paths relative to the checkout's root."""
    return _TERMINAL_ESCAPE.sub("", output).replace(f"{root}/", "").replace(str(root), ".")
