"""Puts a Chat Completions message together from its streamed pieces.

The SDK's own accumulator needs an index on every tool call, which Gemini does not give.
"""

from gauntlet.runtimes.schemas import Json

# These arrive a few characters at a time. Any other field arrives whole, and may be repeated.
_STREAMED_FIELDS = ("content", "refusal", "reasoning", "reasoning_content", "arguments", "text", "summary")
_IDENTIFYING_FIELDS = ("index", "id", "type")


def merge_delta(whole: Json, delta: Json) -> None:
    """Add one streamed piece to a message, or to a part of one."""
    for name, value in delta.items():
        if isinstance(value, dict):
            merge_delta(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            for part_delta in value:
                parts = whole.setdefault(name, [])
                merge_delta(_find_or_add_part(parts, part_delta), part_delta)
        elif name in _STREAMED_FIELDS and value is not None:
            whole[name] = whole.get(name, "") + value
        elif value not in (None, ""):
            whole[name] = value


def _find_or_add_part(parts: list[Json], delta: Json) -> Json:
    """Return the tool call or other part that a piece continues, or else a new one.

    Some servers give every call the same index, and some give neither index nor id.
    """
    identity = {name: delta[name] for name in _IDENTIFYING_FIELDS if delta.get(name) not in (None, "")}
    if not _opens_anonymous_call(delta, identity):
        for part in reversed(parts):
            if _agrees_with(part, identity):
                return part
    parts.append({})
    return parts[-1]


def _opens_anonymous_call(delta: Json, identity: Json) -> bool:
    """Whether a piece with no index or id begins a call. Only a call's first piece names its function."""
    if "index" in identity or "id" in identity:
        return False
    function = delta.get("function") or {}
    return bool(function.get("name"))


def _agrees_with(part: Json, identity: Json) -> bool:
    """Whether none of a part's identifying fields differs. One that it lacks does not count."""
    return all(part.get(name, value) == value for name, value in identity.items())
