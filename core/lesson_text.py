"""Reads the wording of a lesson."""

import re
from collections.abc import Collection
from functools import cache

from gauntlet.core.paths import SHIPPED

_FILLER = re.compile(
    r"an?|and|always|are|as|at|be|by|do|each|every|for|from|if|in|is|its?|must|of|on|or|should|so|that|the|this|to"
    r"|when|with|your?"
)

NEGATION = re.compile(r"(?i)\b(?:never|not?|avoid|cannot)\b|n['\u2019]t\b")

_DETAIL = re.compile(
    r"""(?ix) :// | \w@\w | redacted | \d{5} | \b\d+\.\d+\.\d+ | \w:\d{2} | \b(?=[a-f]*\d)[0-9a-f]{7,}\b
    | (?:^|[\s"'`(=])(?:~|\.{1,2}|[a-z]:)?[/\\]\w | \w[/\\][\w.-]+[/\\.]\w
    | \w\.(?:com|org|net|io|dev|app|ai|co|cloud|internal|local|corp|lan)\b"""
)


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def terms_of(text: str) -> set[str]:
    """The words that carry meaning, without their commonest endings."""
    words = (word for word in set(words_of(text)) if not _FILLER.fullmatch(word))
    return {re.sub(r"(?<=\w{3})(?:ing|ed|ies|es|e|s|y)$", "", word) for word in words}


def holds_details(text: str, private_words: Collection[str]) -> bool:
    said = f" {' '.join(words_of(text))} "
    symbols = [word for word in re.findall(r"\w+", text) if re.search(r"\w_\w|[a-z][A-Z]", word)]
    stems = [word.partition(".")[0] for word in private_words]
    names = {" ".join(words_of(word)) for word in (*private_words, *stems, *symbols)} - _everyday_words()
    return bool(_DETAIL.search(text)) or any(f" {name} " in said for name in names if name)


@cache
def _everyday_words() -> frozenset[str]:
    """Projects name things `add` or `test`. A word of Gauntlet's own instructions gives no project away."""
    files = [*SHIPPED.glob("tasks/*.md"), *SHIPPED.glob("quality/rounds/*.md")]
    return frozenset(word for file in files for word in words_of(file.read_text("utf-8")))
