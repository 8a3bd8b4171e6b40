"""Parsing JSON and TOML that someone else wrote, within a limit on nesting. Each function raises ValueError."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

MAX_DEPTH = 100
"""Far past any real document, and well short of what overflows Python's stack in the code that reads one."""
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

_TOML_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_TOML_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:{_TOML_KEY_PART}){{{MAX_DEPTH}}}")


def parse_json(text: str, *, unique_keys: bool = False) -> Any:
    """With `unique_keys`, a key that is given twice is refused. Otherwise the last one wins, as it does for npm."""
    hook = _without_repeats if unique_keys else None
    return within_depth(lambda: json.loads(text, object_pairs_hook=hook))


def parse_toml(text: str) -> Any:
    # The memory that tomllib needs for a key such as a.b.c grows with the square of the number of parts.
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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r:.80} is given twice")
        mapping[key] = value
    return mapping
