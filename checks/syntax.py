"""Reading source, and the edits that make code give a wrong result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

from gauntlet.core.text import one_line

_SUFFIXES = {"python": "py", "javascript": "js jsx mjs cjs", "typescript": "ts mts cts", "tsx": "tsx", "go": "go"}
_SUFFIXES |= {"rust": "rs", "java": "java", "kotlin": "kt", "c": "c", "cpp": "cc cpp", "csharp": "cs", "ruby": "rb"}
_SUFFIXES |= {"php": "php", "swift": "swift", "bash": "sh", "lua": "lua"}
LANGUAGES = {f".{suffix}": language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
SCRIPTS = ("javascript", "typescript", "tsx")
FUNCTION = re.compile(r"(generator_)?(function|method)(_(definition|declaration|item|expression))?|arrow_function")
_LEFT_ALONE = re.compile(  # What is no result, and what would more likely hang than be wrong.
    r"(raise|throw|assert|import\w*|while|use)_(statement|declaration|expression)|decorator|attribute_item"
    r"|type|type_\w+|\w*parameters|parameter_list|comment|macro_invocation|interface_declaration|subscript\w*"
)
_NOISE = re.compile(
    r"if (__name__|(\w+\.)?TYPE_CHECKING|sys\.version)|if \(require\.main"
    r"|(self\.)?_?(log\w*|warnings|debug)[.(]|require\(|__\w+ =|\w+ = (\w+\.)?TypeVar"
)
_OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "+=": "-=", "-=": "+=", "and": "or", "or": "and"}
_OPERATORS |= {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": ">=", ">": "<=", "<=": ">", ">=": "<"}
_OPERATORS |= {"&&": "||", "||": "&&"}
_OPERATIONS = re.compile(
    r"binary\w*|\w+_operator|(additive|multiplicative|comparison|equality)_expression|\w*assign\w*"
)
_REJECTS = re.compile(r"\b(raise|throw)\b|\b(panic!?|Err|Errorf|errors\.New|[eE]xit)\(|return .*\b[eE]rr")
_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_WRONG_IN_SCRIPT = (
    '(function wrong(v{0}){0} {{ return typeof v === "number" ? v + 1 : typeof v === "boolean" ? !v : '
    'typeof v === "string" ? "?" + v.slice(1) + "?" : Array.isArray(v) ? v.slice(1) : !v || !v.constructor ? v : '
    'v.constructor.name === "Promise" ? v.then(wrong) : v.constructor === Object ? {{ ...v, wrong: true }} : v; }})'
)
# Objects that the two ways of making a value wrong leave as they are, or nearly.
_VOID_IN_PYTHON = '(lambda v: None if __import__("gauntlet_observer").wrong(v) == v else v)'
_VOID_IN_SCRIPT = "((v{0}){0} => Object(v) === v && !Array.isArray(v) ? undefined : v)"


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


def language_of(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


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


def _passing_guard(node: SgNode) -> bool | None:
    """For an `if` that rejects bad input, the truth value that lets input through. The other one is only a crash."""
    if node.kind() in ("if_statement", "if_expression"):
        for branch, passing in (("consequence", False), ("alternative", True)):
            if (body := node.field(branch)) and body.text().count("\n") < 8 and _REJECTS.search(body.text()):
                return passing
    return None


def is_test_module(node: SgNode) -> bool:
    """Rust keeps tests in the source file, behind an attribute."""
    before = node.prev() if node.kind() in ("mod_item", "function_item") else None
    while before and before.kind() == "attribute_item":
        if re.search(r"\btest\b", before.text()):
            return True
        before = before.prev()
    return False


def name_of(function: SgNode) -> str:
    places = [function.field("name"), function.field("declarator")]
    if (parent := function.parent()) and function.kind() in ("arrow_function", "function_expression"):
        places += [parent.field("name"), parent.field("key"), parent.field("left")]
    return next((re.split(r"\W+", each.text().partition("(")[0])[-1] for each in places if each), "")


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


def _wrong(value: str, function: SgNode, language: str) -> str | None:
    """An expression of the same type with another value: a test that only checks the type must not notice."""
    if language == "python":
        return f'__import__("gauntlet_observer").wrong(({value}))'
    if re.match(r"[(\s]*<", value):
        return None  # Markup, whose text is broken in its place.
    if language in SCRIPTS:
        return f"{_in_script(_WRONG_IN_SCRIPT, language)}({value})"
    declared = function.field("result") or function.field("return_type") or function.field("type")
    result = declared.text().strip("()").split(",")[0].split()[-1:] if declared else []
    for pattern, wrong in [
        (r"bool(ean)?", "!({})"),
        (r"u?int\d*|long|float\d*|double|[iu](\d+|size)", "({}) + 1"),
        (r"f32|f64", "({}) + 1.0"),
        (r"[sS]tring", '({}) + "?"'),
    ]:
        if result and re.fullmatch(pattern, result[0]):
            return f"{{ {wrong.format(value)} }}" if language == "rust" else wrong.format(value)
    return None


def _in_script(function: str, language: str | None) -> str:
    return function.format("" if language == "javascript" else ": any")
