"""Reads the wording of a lesson: which terms it has, whether another says the same, and whether it names a project."""

import re
from collections.abc import Collection
from functools import cache

from gauntlet.core.paths import SHIPPED

_MIN_SHARED_TERMS = 0.7
"""The share of two texts' terms that both must have, for them to say the same."""

_WORD = re.compile(r"[^\W_]+")  # `close_books` is two words.
_FILLER = re.compile(
    r"an?|and|always|are|as|at|be|by|do|each|every|for|from|if|in|is|its?|must|of|on|or|should|so|that|the|this|to"
    r"|when|with|your?"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|e|s|y)$")  # `updates` and `updating` both become `updat`.
_NEGATION = re.compile(r"(?i)\b(?:never|not?|avoid|cannot)\b|n['\u2019]t\b")  # never, no, don't
_CODE_STYLE = re.compile(r"\w_\w|[a-z][A-Z]")  # close_books, InvoiceLedger
_DETAIL = re.compile(
    r"""
      ://                                                   # https://example
    | \w@\w                                                 # ops@example
    | redacted                                              # [REDACTED]
    | \d{5}                                                 # account 4417123
    | \b\d+\.\d+\.\d+                                       # 10.1.2.3, or a version
    | \w:\d{2}                                              # db:5432
    | \b(?=[a-f]*\d)[0-9a-f]{7,}\b                          # 3fa9c1e, a hash
    | (?:^|[\s"'`(=]) (?:~|\.{1,2}|[a-z]:)? [/\\]\w         # /srv, ~/data, ../lib, C:\Data
    | \w[/\\][\w.-]+[/\\.]\w                                # lib/rates.json
    | \w\.(?:com|org|net|io|dev|app|ai|co|cloud|internal|local|corp|lan)\b  # billing.internal
    """,
    re.IGNORECASE | re.VERBOSE,
)


def words_of(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORD.findall(text.casefold())


def terms_of(text: str) -> set[str]:
    """Return the words that carry meaning, without their commonest endings."""
    return {_ENDING.sub("", word) for word in set(words_of(text)) if not _FILLER.fullmatch(word)}


class Wording:
    """One text, made ready to be compared with many."""

    def __init__(self, text: str) -> None:
        self._terms = terms_of(text)
        self._is_negated = _is_negated(text)

    def is_like(self, other: str) -> bool:
        """Return whether the other text has nearly the same terms, and is not the opposite advice."""
        if _is_negated(other) != self._is_negated:
            return False
        other_terms = terms_of(other)
        return len(self._terms & other_terms) >= _MIN_SHARED_TERMS * len(self._terms | other_terms)


def holds_details(text: str, private_words: Collection[str]) -> bool:
    """Return whether a text could give its project away, by an address, path, number, symbol or private word."""
    if _DETAIL.search(text):
        return True
    file_stems = [word.partition(".")[0] for word in private_words]
    symbols = [word for word in re.findall(r"\w+", text) if _CODE_STYLE.search(word)]
    padded_text = f" {_as_phrase(text)} "  # The spaces make only whole words match.
    for name in (*private_words, *file_stems, *symbols):
        phrase = _as_phrase(name)
        if phrase and f" {phrase} " in padded_text and phrase not in _everyday_words():
            return True
    return False


def _is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def _as_phrase(text: str) -> str:
    return " ".join(words_of(text))


@cache
def _everyday_words() -> frozenset[str]:
    """Return the words of Gauntlet's own instructions. Projects name things `add` or `test`, which betrays none."""
    words: set[str] = set()
    for file in (*SHIPPED.glob("tasks/*.md"), *SHIPPED.glob("quality/rounds/*.md")):
        words.update(words_of(file.read_text("utf-8")))
    return frozenset(words)
