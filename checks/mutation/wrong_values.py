"""Source code that turns a value into a wrong one."""

import re

from ast_grep_py import SgNode

from gauntlet.checks.syntax import SCRIPTS

_WRONG_IN_SCRIPT = (
    '(function wrong(v{0}){0} {{ return typeof v === "number" ? v + 1 : typeof v === "boolean" ? !v : '
    'typeof v === "string" ? "?" + v.slice(1) + "?" : Array.isArray(v) ? v.slice(1) : !v || !v.constructor ? v : '
    'v.constructor.name === "Promise" ? v.then(wrong) : v.constructor === Object ? {{ ...v, wrong: true }} : v; }})'
)
# Objects that the two ways of making a value wrong leave as they are, or nearly.
_VOID_IN_PYTHON = '(lambda v: None if __import__("gauntlet_observer").wrong(v) == v else v)'
_VOID_IN_SCRIPT = "((v{0}){0} => Object(v) === v && !Array.isArray(v) ? undefined : v)"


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
