"""Small helpers for the words that Gauntlet shows."""

import difflib
import hashlib
import os
import shlex
import subprocess
from collections.abc import Iterable


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not known: the nearest one, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def clip(text: str, limit: int) -> str:
    """Keep both ends of a long text, since that is where commands say what they did and how it ended."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    """Text with no line breaks or control characters, for a terminal or a commit subject."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 10]).split())
    return line if len(line) <= limit else line[: limit - 3].rstrip() + "..."


def printable(text: str) -> str:
    """Text with its line breaks, and no other control character."""
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def command_line(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def digest(*parts: object) -> str:
    """A short key for these values."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}"
