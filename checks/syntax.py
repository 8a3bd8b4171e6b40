"""Reading source, and the edits that make code give a wrong result."""

import re
from pathlib import PurePosixPath

from ast_grep_py import SgNode

_SUFFIXES = {"python": "py", "javascript": "js jsx mjs cjs", "typescript": "ts mts cts", "tsx": "tsx", "go": "go"}
_SUFFIXES |= {"rust": "rs", "java": "java", "kotlin": "kt", "c": "c", "cpp": "cc cpp", "csharp": "cs", "ruby": "rb"}
_SUFFIXES |= {"php": "php", "swift": "swift", "bash": "sh", "lua": "lua"}
LANGUAGES = {f".{suffix}": language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
SCRIPTS = ("javascript", "typescript", "tsx")
FUNCTION = re.compile(r"(generator_)?(function|method)(_(definition|declaration|item|expression))?|arrow_function")


def language_of(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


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
