"""Finding the mutants of a source file."""

import re
from dataclasses import dataclass

from ast_grep_py import SgNode, SgRoot

from gauntlet.checks.mutation.operators import _edits, _passing_guard
from gauntlet.checks.mutation.wrong_values import _VOID_IN_PYTHON, _VOID_IN_SCRIPT, _in_script
from gauntlet.checks.syntax import FUNCTION, SCRIPTS, is_test_module, language_of, name_of

_LEFT_ALONE = re.compile(  # What is no result, and what would more likely hang than be wrong.
    r"(raise|throw|assert|import\w*|while|use)_(statement|declaration|expression)|decorator|attribute_item"
    r"|type|type_\w+|\w*parameters|parameter_list|comment|macro_invocation|interface_declaration|subscript\w*"
)
_NOISE = re.compile(
    r"if (__name__|(\w+\.)?TYPE_CHECKING|sys\.version)|if \(require\.main"
    r"|(self\.)?_?(log\w*|warnings|debug)[.(]|require\(|__\w+ =|\w+ = (\w+\.)?TypeVar"
)


@dataclass(frozen=True)
class Mutant:
    file: str
    function: str
    """Empty outside any function that has a name."""
    span: tuple[int, int]
    """The function's first and last lines."""
    line: int
    start: int
    end: int
    replacement: str
    change: str
    rank: int
    """Lower for the kinds that are surest to give a wrong result."""

    def applied_to(self, text: str) -> str:
        return text[: self.start] + self.replacement + text[self.end :]

    def voided(self, text: str) -> str | None:
        """For a returned value: the file in which it is nothing at all, if it is of a kind that cannot be altered."""
        language = language_of(self.file)
        if language not in ("python", *SCRIPTS):
            return None
        void = _VOID_IN_PYTHON if language == "python" else _in_script(_VOID_IN_SCRIPT, language)
        return f"{text[: self.start]}{void}(({text[self.start : self.end]})){text[self.end :]}"


def mutants(path: str, text: str) -> list[Mutant]:
    language = language_of(path) or ""
    found = []
    waiting: list[tuple[SgNode, SgNode | None, str]] = [(SgRoot(text, language).root(), None, "")]
    while waiting:
        node, function, name = waiting.pop()
        kind = node.kind()
        if _LEFT_ALONE.fullmatch(kind) or is_test_module(node) or (node.parent() and _NOISE.match(node.text())):
            continue
        if FUNCTION.fullmatch(kind):
            function, name = node, name_of(node) or name
        for target, replacement, change, rank in _edits(node, function, language):
            at, whole = target.range(), (function or node).range()
            span, place = (whole.start.line + 1, whole.end.line + 1), (at.start.line + 1, at.start.index, at.end.index)
            found.append(Mutant(path, name, span, *place, replacement, change, rank + (0 if function else 3)))
        children = node.named_children()
        if kind == "for_statement":
            children = children[-1:]  # Its body. A wrong bound or step would more likely hang.
        elif _passing_guard(node) is not None and (guard := node.field("condition")):
            children = [child for child in children if child.range() != guard.range()]
        waiting += [(child, function, name) for child in children]
    return found
