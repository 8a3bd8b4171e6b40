"""Writes a model's tool calls to the log, in one form for every runtime. A call's transcript is made of them."""

import json

from gauntlet.core.debug_log import log
from gauntlet.core.text import clip

MAX_LOGGED_CHARACTERS = 60_000
"""A cut could leave half of a secret, which redaction would miss. The log keeps far less, and drops the cut with it."""


def log_tool_call(name: str, arguments: object, result: str | None = None) -> None:
    """Log one tool call. `result` is None where the runtime does not learn it."""
    entry = f"{name}\n{_describe(arguments)}".rstrip("\n")
    if result is not None:
        entry += f"\n-> {result}"
    log(clip(entry, MAX_LOGGED_CHARACTERS))


def _describe(arguments: object) -> str:
    if not isinstance(arguments, dict):
        return _as_text(arguments)
    return "\n".join(f"{name}: {_as_text(value)}" for name, value in arguments.items())


def _as_text(value: object) -> str:
    # Text stays as it is: that is easier to read, and redaction can miss a secret beside JSON's escapes, such as \t.
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
