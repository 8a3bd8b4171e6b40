"""Planting a failure at the start of a test."""

import re
from collections.abc import Sequence

from ast_grep_py import SgNode, SgRoot

from gauntlet.checks.syntax import FUNCTION, SCRIPTS, language_of, name_of
from gauntlet.core.records.evidence import TestResult

_PLANTED = "Gauntlet planted this failure"


def plant(path: str, text: str, tests: Sequence[TestResult]) -> tuple[str, list[TestResult]]:
    """The file with a failure at the start of each of these tests, and those of them that could be found."""
    language = language_of(path)
    if language not in ("python", "go", "rust", "java", *SCRIPTS):
        return text, []
    named: dict[str, list[SgNode]] = {}
    waiting = [SgRoot(text, language).root()]
    while waiting:
        node = waiting.pop()
        if FUNCTION.fullmatch(node.kind()):
            named.setdefault(_title(node) if language in SCRIPTS else name_of(node), []).append(node)
        if language in SCRIPTS or not FUNCTION.fullmatch(node.kind()):
            waiting += node.named_children()
    edits, found = dict[int, tuple[int, str]](), []
    for test in tests:
        name = test.id.rpartition("::")[2] if language in SCRIPTS else re.split(r"[\[(]", test.id)[0].split("::")[-1]
        functions = named.get(name, []) if name else []
        if language == "python" and (test.line or len(functions) > 1):
            below = [each for each in functions if test.line and each.range().start.line + 1 >= test.line]
            functions = sorted(below, key=lambda each: each.range().start.line)[:1]
        if planted := [edit for function in functions if (edit := _failure(function, language))]:
            edits |= {start: (end, failure) for start, end, failure in planted}
            found.append(test)
    pieces, at = [], 0
    for start, (end, failure) in sorted(edits.items()):
        pieces += [text[at:start], failure]
        at = end
    return "".join([*pieces, text[at:]]), found


def _title(function: SgNode) -> str:
    """The title of the `test(...)` or `it(...)` that a function is the body of."""
    arguments = function.parent()
    call = arguments.parent() if arguments and arguments.kind() == "arguments" else None
    if not (arguments and call and re.match(r"(\w+\.)?(test|it|specify)\b", call.text())):
        return ""
    return re.sub(r"\\(.)", r"\1", arguments.named_children()[0].text()[1:-1])


def _failure(function: SgNode, language: str) -> tuple[int, int, str] | None:
    body = function.field("body")
    if body is None:
        return None
    start = body.range().start
    if language == "python":
        own_line = start.line > (function.field("return_type") or function.field("parameters") or body).range().end.line
        indent = function.text()[: start.index - function.range().start.index].rpartition("\n")[2]
        return start.index, start.index, f'raise AssertionError("{_PLANTED}")' + (f"\n{indent}" if own_line else "; ")
    if language in SCRIPTS:
        failure = f'if (Date.now()) throw new Error("{_PLANTED}");'
        if body.kind() != "statement_block":
            return start.index, body.range().end.index, f"{{ {failure} return {body.text()}; }}"
    elif language == "go":
        if not (parameter := re.match(r"func \w+\((\w+) \*testing\.T\)", function.text())) or parameter[1] == "_":
            return None
        failure = f'{parameter[1]}.Fatal("{_PLANTED}");'
    elif language == "rust":
        if any("should_panic" in each.text() for each in function.prev_all()[:2] if each.kind() == "attribute_item"):
            return None
        failure = f'assert!(std::env::args().count() == 0, "{_PLANTED}");'
    else:
        failure = f'if (true) throw new AssertionError("{_PLANTED}");'
    return start.index + 1, start.index + 1, failure
