"""Puts a Chat Completions message together from its streamed pieces."""

from gauntlet.runtimes.schemas import Json

_STREAMED = ("content", "refusal", "reasoning", "reasoning_content", "arguments", "text", "summary")


def _grow(whole: Json, piece: Json) -> None:
    """Add a streamed piece. The SDK's own accumulator needs an index on every call, which Gemini does not give."""
    for name, value in piece.items():
        if isinstance(value, dict):
            _grow(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            for each in value:
                _grow(_continued(whole.setdefault(name, []), each), each)
        elif name in _STREAMED and value is not None:
            whole[name] = whole.get(name, "") + value
        elif value not in (None, ""):
            whole[name] = value


def _continued(parts: list[Json], piece: Json) -> Json:
    """The part that a piece belongs to. Some servers give every call the same index, and some neither index nor id."""
    marks = {name: piece[name] for name in ("index", "id", "type") if piece.get(name) not in (None, "")}
    is_opening = not marks.keys() & {"index", "id"} and (piece.get("function") or {}).get("name")
    alike = [part for part in parts if all(part.get(name, mark) == mark for name, mark in marks.items())]
    if alike and not is_opening:
        return alike[-1]
    parts.append({})
    return parts[-1]
