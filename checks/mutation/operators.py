"""The mutation operators."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from gauntlet.checks.mutation.wrong_values import _wrong
from gauntlet.checks.syntax import SCRIPTS
from gauntlet.core.text import one_line

_OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "+=": "-=", "-=": "+=", "and": "or", "or": "and"}
_OPERATORS |= {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": ">=", ">": "<=", "<=": ">", ">=": "<"}
_OPERATORS |= {"&&": "||", "||": "&&"}
_OPERATIONS = re.compile(
    r"binary\w*|\w+_operator|(additive|multiplicative|comparison|equality)_expression|\w*assign\w*"
)
_REJECTS = re.compile(r"\b(raise|throw)\b|\b(panic!?|Err|Errorf|errors\.New|[eE]xit)\(|return .*\b[eE]rr")
_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}


def _passing_guard(node: SgNode) -> bool | None:
    """For an `if` that rejects bad input, the truth value that lets input through. The other one is only a crash."""
    if node.kind() in ("if_statement", "if_expression"):
        for branch, passing in (("consequence", False), ("alternative", True)):
            if (body := node.field(branch)) and body.text().count("\n") < 8 and _REJECTS.search(body.text()):
                return passing
    return None


def _edits(node: SgNode, function: SgNode | None, language: str) -> Iterator[tuple[SgNode, str, str, int]]:
    kind, parent = node.kind(), node.parent()
    if function and (value := _returned(node, language)) and (wrong := _wrong(value.text(), function, language)):
        yield value, wrong, f"made `{one_line(value.text(), 60)}` return a wrong value", 0
    if kind == "yield" and node.text().startswith("yield from"):
        value = node.named_children()[0]
        rest = f'__import__("itertools").islice(({value.text()}), 1, None)'
        yield value, rest, f"dropped the first item of `{one_line(value.text(), 60)}`", 1
    if function and (value := _kept(node)) and (wrong := _wrong(value.text(), node, language)):
        yield value, wrong, f"made `{one_line(node.text(), 60)}` keep a wrong value", 1
    if _OPERATIONS.fullmatch(kind) and not any("string" in child.kind() for child in node.named_children()):
        for token in node.children():
            if not token.is_named() and (other := _OPERATORS.get(token.text())):
                yield token, other, f"changed `{token.text()}` to `{other}` in `{one_line(node.text(), 60)}`", 1
    elif kind in ("if_statement", "if_expression") and (condition := node.field("condition")):
        test = condition.text()
        if language == "bash" or test.startswith("let "):
            return
        if (passing := _passing_guard(node)) is None:
            negated = f"not ({test})" if language in ("python", "lua") else f"(!({test}))"
            yield condition, negated, f"negated `{one_line(test, 60)}`", 1
        else:
            fixed = f"(({test}) {'|| true' if passing else '&& false'})"
            yield (
                condition,
                str(passing) if language == "python" else fixed,
                f"removed the check `{one_line(test, 60)}`",
                1,
            )
    elif node.is_leaf() or kind == "boolean_literal":
        if node.text() in _BOOLEANS and "string" not in kind:
            yield node, _BOOLEANS[node.text()], f"changed `{node.text()}` to `{_BOOLEANS[node.text()]}`", 2
        elif re.search("int|number", kind) and re.fullmatch(r"0|[1-9][0-9]{0,9}", node.text()):
            yield node, str(int(node.text()) + 1), f"changed `{node.text()}` to `{int(node.text()) + 1}`", 2
        elif re.search("string.*_(content|fragment)|jsx_text", kind) and _is_shown(node):
            yield node, f"x{node.text()[1:]}x", f"changed the text `{one_line(node.text(), 60)}`", 2
    elif kind == "call" and language == "python" and function and parent and parent.kind() == "expression_statement":
        yield node, "None", f"removed `{one_line(node.text(), 60)}`", 2
    elif kind == "call_expression" and language in SCRIPTS and parent and parent.kind() == "expression_statement":
        yield node, "void 0", f"removed `{one_line(node.text(), 60)}`", 2


def _is_shown(content: SgNode) -> bool:
    """Whether a string is likely to be output, and not a docstring, key or pattern."""
    holders = [each.kind() for each in content.ancestors()[1:4]]
    statement = holders[0] in ("expression_statement", "block", "module") if holders else True
    return not statement and bool(re.fullmatch(r"\w[\w ,.!:'-]*", content.text().strip()))


def _returned(node: SgNode, language: str) -> SgNode | None:
    value = None
    if node.kind() in ("return_statement", "return_expression", "yield") and node.named_children():
        value = node.named_children()[0]
        value = value.named_children()[0] if language == "go" and value.named_children() else value
    elif node.kind() == "arrow_function" or (language == "rust" and node.kind() == "function_item"):
        value = node.field("body")
    if value is None or value.kind() in ("statement_block", "none", "null", "undefined", "comment", "this"):
        return None
    return None if value.text() == "self" or node.text().startswith("yield from") else value


def _kept(node: SgNode) -> SgNode | None:
    """The name that is assigned to a field, as in `self.rate = rate`."""
    is_kept = node.kind().startswith("assignment") and re.fullmatch(r"(self|this)\.\w+ = [a-z]\w*", node.text())
    return node.field("right") if is_kept else None
