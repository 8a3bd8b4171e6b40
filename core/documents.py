"""Parses JSON and TOML that someone else wrote, within a limit on nesting. Each parser raises ValueError."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

MAX_DEPTH = 100
"""Far past any real document, and well short of what overflows Python's stack in the code that reads one."""
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

# A dotted key with more than MAX_DEPTH parts, as in: a."b".'c'. ... = 1
_DEEP_TOML_KEY = re.compile(
    rf"""
    (?: ^ | [\[{{,] )                       # Where a key can start.
    (?:
        [ \t]*+
        (?: [\w-]++                         # A bare part,
          | " (?: [^"\\\n] | \\. )*+ "      # or one in double quotes,
          | ' [^'\n]*+ '                    # or one in single quotes,
        )
        [ \t]*+ \.                          # and then a dot.
    ){{{MAX_DEPTH}}}
    """,
    re.MULTILINE | re.VERBOSE,
)


def parse_json(text: str, *, unique_keys: bool = False) -> Any:
    """Parse JSON. A key that is given twice is refused with `unique_keys`. Otherwise the last wins, as for npm."""
    hook = _refuse_repeated_keys if unique_keys else None
    return within_depth(lambda: json.loads(text, object_pairs_hook=hook))


def parse_toml(text: str) -> Any:
    # Look before parsing: the memory that tomllib needs for a dotted key grows with the square of its parts.
    if _DEEP_TOML_KEY.search(text):
        raise ValueError(TOO_DEEP)
    return within_depth(lambda: tomllib.loads(text))


def within_depth(parse: Callable[[], Any]) -> Any:
    """Call a parser, and refuse a result that is too deep."""
    try:
        value = parse()
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if is_too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def is_too_deep(value: object) -> bool:
    """Return whether `value` is nested past MAX_DEPTH. It goes level by level, since recursion could overflow."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        below: list[object] = []
        for item in level:
            if isinstance(item, dict):
                below.extend(item.values())
            elif isinstance(item, list | tuple):
                below.extend(item)
        if not below:
            return False
        level = below
    return True


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r:.80} is given twice")
        mapping[key] = value
    return mapping
