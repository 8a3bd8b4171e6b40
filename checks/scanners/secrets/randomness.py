"""Telling a random string from words and identifiers.

Entropy cannot do it: `get_token_from_header_v2` has as much as a key of its length. So this counts odd pairs, which
are neighbouring characters that words, counting and repetition do not put together.
"""

import re
from itertools import pairwise

# For each letter, those that commonly follow it in English words and in identifiers.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxy",
    "b": "aeiloruy",
    "c": "acehiklortu",
    "d": "abdeiorsu",
    "e": "abcdefgilmnpqrstvwxy",
    "f": "aefiloru",
    "g": "aeghilnoru",
    "h": "aeiort",
    "i": "abcdefglmnoprstvxz",
    "j": "aeosuw",
    "k": "eis",
    "l": "adeilostuy",
    "m": "abeimopuy",
    "n": "acdefginostuvy",
    "o": "abcdfgiklmnoprstuvw",
    "p": "aehiloprtu",
    "q": "lu",
    "r": "acdegikmnorstuvy",
    "s": "acehikopstuwy",
    "t": "acehioprstuy",
    "u": "abcdegilmnprst",
    "v": "aeio",
    "w": "aehior",
    "x": "eipt",
    "y": "eops",
    "z": "e",
}
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z][a-z]{2})")  # Between `get` and `Token` in `getToken`.
_WORD = re.compile(r"[A-Za-z0-9]+")
_MAX_CHARACTERS_READ = 500
_ENOUGH_ODD_PAIRS = 14
"""This many make a value random, however many words stand around them."""
_MIN_PAIRS = 12
"""A shorter value is judged as if it had this many pairs, so that one or two odd ones decide nothing."""


def looks_random(value: str, share: float = 0.4) -> bool:
    """Return whether at least `share` of the value's pairs of neighbouring characters are odd."""
    spaced = _CAMEL_CASE_BOUNDARY.sub(" ", value[:_MAX_CHARACTERS_READ])
    pairs: list[tuple[str, str]] = []
    for word in _WORD.findall(spaced):
        pairs += pairwise(word)
    odd_pairs = [pair for pair in pairs if _is_odd(*pair)]
    if len(odd_pairs) >= _ENOUGH_ODD_PAIRS:
        return True
    return len(odd_pairs) >= share * max(len(pairs), _MIN_PAIRS)


def _is_odd(first: str, second: str) -> bool:
    if ord(second) - ord(first) in (0, 1):
        return False  # Repetition or counting, as in `aaaa` and `1234`.
    if first.islower() and second.isupper():
        return True
    return second.lower() not in _FOLLOWERS.get(first.lower(), "")
