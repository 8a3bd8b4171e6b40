"""Small helpers for the words that Gauntlet shows."""

import difflib
import hashlib
import os
import re
import shlex
import subprocess
from collections.abc import Iterable

MARGIN = "    | "
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Characters outside ASCII count as invisible, since GitHub's runner compares text by rules that skip some of them.
_CI_COMMAND = re.compile(
    r"""
      ^[^!-~\n]* : (?=[^ -~\n]* :)                          # GitHub: `::` after any leading space
    | \# (?=[^ -~\n]*+ \# (?:vso|teamcity)? [^ -~\n]* \[)   # GitHub, Azure and TeamCity: `##[` anywhere
    """,
    re.MULTILINE | re.VERBOSE,
)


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


def clip_log(log: str, limit: int) -> str:
    """Like `clip`, for Gauntlet's own output: the cut may fall inside a line, whose rest must not start a new one."""
    if len(log) <= limit:
        return log
    half = limit // 2
    return f"{log[:half]} [... {len(log) - 2 * half:,} characters left out ...] {log[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    """Text with no line breaks or control characters, for a terminal or a commit subject."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 10]).split())
    return line if len(line) <= limit else line[: limit - 3].rstrip() + "..."


def printable(text: str) -> str:
    """Text with its line breaks and tabs, and nothing else that moves the cursor or turns the writing round."""
    return _CONTROLS.sub(" ", text.replace("\r\n", "\n"))


def hanging(text: str) -> str:
    """Printable text in which each line after the first has a margin, so that none can pass for a line of its own."""
    return printable(text).rstrip("\n").replace("\n", f"\n{MARGIN}")


def without_ci_commands(text: str) -> str:
    """Put a space into anything that a CI system would obey if it saw this text in a job's log."""
    return _CI_COMMAND.sub(r"\g<0> ", text)


def command_line(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def digest(*parts: object) -> str:
    """A short key for these values."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}"
