"""Telling a random string from words and identifiers."""

import re
from itertools import pairwise

# For each letter, those that commonly follow it in English words and in identifiers.
_FOLLOWERS = dict(
    pair.split(":")
    for pair in (
        *("a:bcdfgiklmnprstuvwxy", "b:aeiloruy", "c:acehiklortu", "d:abdeiorsu", "e:abcdefgilmnpqrstvwxy"),
        *("f:aefiloru", "g:aeghilnoru", "h:aeiort", "i:abcdefglmnoprstvxz", "j:aeosuw", "k:eis", "l:adeilostuy"),
        *("m:abeimopuy", "n:acdefginostuvy", "o:abcdfgiklmnoprstuvw", "p:aehiloprtu", "q:lu", "r:acdegikmnorstuvy"),
        *("s:acehikopstuwy", "t:acehioprstuy", "u:abcdegilmnprst", "v:aeio", "w:aehior", "x:eipt", "y:eops", "z:e"),
    )
)


def looks_random(value: str, share: float = 0.4) -> bool:
    """Whether many neighbouring characters are ones that words, counting and repetition do not put together.

    Entropy cannot tell: `get_token_from_header_v2` has as much of it as a key of its length.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})", " ", value[:500])
    pairs = [pair for word in re.findall(r"[A-Za-z0-9]+", words) for pair in pairwise(word)]
    odd = sum(not _is_natural(*pair) for pair in pairs)
    return odd >= 14 or odd >= share * max(len(pairs), 12)


def _is_natural(first: str, second: str) -> bool:
    if ord(second) - ord(first) in (0, 1):
        return True
    return not (first.islower() and second.isupper()) and second.lower() in _FOLLOWERS.get(first.lower(), "")
