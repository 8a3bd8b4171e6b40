"""A secret that was found in some bytes, and the name by which reports refer to it."""

from typing import NamedTuple


class Hit(NamedTuple):
    kind: str
    value: str
    line: int
    start: int
    end: int
    """In bytes. For a value that was found encoded, the span is that of its encoding."""
