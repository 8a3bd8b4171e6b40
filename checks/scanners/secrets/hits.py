"""A secret that was found in some bytes, and the name by which reports refer to it."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_HASH_ROUNDS = 5000
_FINGERPRINT_LENGTH = 12


class Hit(NamedTuple):
    kind: str
    """The rule that found it, such as `private-key`."""
    value: str
    line: int
    start: int
    end: int
    """In bytes. For a value that was found encoded, the span is that of its encoding."""


@lru_cache(maxsize=4096)
def fingerprint(value: str) -> str:
    """Return the name of a secret for reports and `--allow-secret`. The hash is slow, as a password may be guessed."""
    hashed = hashlib.pbkdf2_hmac("sha256", to_bytes(value), b"gauntlet finding", _HASH_ROUNDS)
    return hashed.hex()[:_FINGERPRINT_LENGTH]


def occurrences(value: str, data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each place where the value stands in the data."""
    for match in re.finditer(re.escape(to_bytes(value)), data):
        yield match.span()


def to_bytes(text: str) -> bytes:
    """Encode text as UTF-8, even if it holds a lone surrogate, as file names and JSON can."""
    return text.encode(errors="replace")
