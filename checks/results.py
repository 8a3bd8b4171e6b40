"""Reading what runners report: the observers' own lines, and JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from gauntlet.core.documents import parse_json
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree, join
from gauntlet.core.text import clip

MAX_MESSAGE = 4000
_UNFINISHED = "It started and never finished: it hung, or it ended the test process."
_CRASH = re.compile(r"^\W*(\w+\.)*(?!Assert|Comparison|Expectation)\w+(Error|Exception)\b|^panic")


def read_observed(reports: Path) -> list[TestResult] | None:
    """None if no observer saw a runner start."""
    file = reports / "results.jsonl"
    if file.is_symlink() or not file.is_file():
        return None
    started: dict[str, dict[str, Any]] = {}
    results, seen_runner = [], False
    with file.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            try:
                fields = parse_json(line)
                if "runner" in fields:
                    seen_runner = True
                elif fields["outcome"] == "started":
                    started[fields["id"]] = fields
                else:
                    started.pop(fields["id"], None)
                    results.append(_result(fields))
            except (ValueError, KeyError, TypeError):
                continue  # Cut short when the process was ended. Its test stays among the started.
    results += [_result(fields | {"outcome": "failed", "message": _UNFINISHED}) for fields in started.values()]
    return results if results or seen_runner else None


def _result(fields: dict[str, Any]) -> TestResult:
    # JSON can carry half of a surrogate pair, which no UTF-8 file can.
    texts = {key: value.encode(errors="replace").decode() for key, value in fields.items() if isinstance(value, str)}
    return TestResult.model_validate(fields | texts)


def read_junit(file: Path, root: Path, tree: Tree, folder: str) -> list[TestResult]:
    """Raises ElementTree.ParseError, or LookupError or ValueError for an encoding that cannot be read."""
    stems = {re.sub(r"\.\w+$", "", path): path for path in tree.under(folder)}
    endings = {stem.split("/", cut)[-1]: path for stem, path in stems.items() for cut in range(stem.count("/") + 1)}
    results = []
    for suite in ElementTree.parse(file).iter():
        for case in suite.iterfind("{*}testcase"):
            group, name = case.get("classname", ""), case.get("name", "")
            said = case.get("file") or suite.get("file") or ""
            path = join(folder, said.removeprefix(f"{(root / folder).as_posix()}/"))
            if path not in tree:
                dotted = group.replace(".", "/")
                guesses = [re.sub(r"\.\w+$", "", group), dotted, dotted.rpartition("/")[0]]
                path = next((endings[guess] for guess in guesses if guess in endings), "")
            problems = [each for tag in ("failure", "error", "skipped") for each in case.iterfind(f"{{*}}{tag}")]
            tag = problems[0].tag.rpartition("}")[2] if problems else ""
            words = [problems[0].get("type"), problems[0].get("message"), problems[0].text] if problems else []
            message = (words[2] or "").strip() if problems else ""
            for word in filter(None, words[1::-1]):
                message = message if word.strip() in message else f"{word.strip()}: {message}".removesuffix(": ")
            results.append(
                TestResult(
                    id="::".join(filter(None, [path or folder, group, name])),
                    file=path,
                    outcome="passed" if not tag else "skipped" if tag == "skipped" else "failed",
                    seconds=_number(case.get("time", "")),
                    line=int(_number(case.get("line", ""))),
                    message=message,
                    asserted=tag == "failure" and not _CRASH.search(message),
                )
            )
    return results


def _number(text: str) -> float:
    return float(text) if re.fullmatch(r"\d{1,15}(\.\d+)?", text) else 0


def tidy(results: Iterable[TestResult], root: Path) -> list[TestResult]:
    """Give each result an id of its own, and a message that is the same in any checkout."""
    seen: Counter[str] = Counter()
    tidied = []
    for result in results:
        seen[result.id] += 1
        if seen[result.id] > 1:
            if result.id == result.file:
                continue  # Each parallel worker reports a file that cannot load.
            result = result.model_copy(update={"id": f"{result.id}[{seen[result.id]}]"})
        if result.message:
            result = result.model_copy(update={"message": clip(plain(result.message, root), MAX_MESSAGE)})
        tidied.append(result)
    return tidied


def plain(output: str, root: Path) -> str:
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output).replace(f"{root}/", "").replace(str(root), ".")
