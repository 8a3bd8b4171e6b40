"""Text from models and repositories, made safe to place in Markdown and still pleasant to read as source."""

import re

_CONTROLS = re.compile(
    r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
)
# No escape stops GitHub from linking these or notifying someone, but a code span does.
_LIVE = re.compile(r"@[\w.-]|://|www\.|#\d|GH-\d|mailto:|xmpp:", re.IGNORECASE)
_PIECES = re.compile(r"`([^`]+)`|[^\s`]+|[\s`]")
_MARKUP = re.compile(r"[\\*\[\]<|~]|\$(?!\d)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>+=:-]))")


class Markdown(str):
    """Already escaped."""


def printable(text: object) -> str:
    """Without terminal colours, direction overrides, or characters that XML and UTF-8 cannot hold."""
    return _CONTROLS.sub("", str(text))


def inline(text: object, in_table: bool = False) -> Markdown:
    """One line. Its code spans are kept, and all else that Markdown would act on is escaped."""
    if isinstance(text, Markdown):
        return text
    pieces = [""]
    for piece in _PIECES.finditer(" ".join(printable(text).split())):
        if piece[1] or _LIVE.search(piece[0]):
            # Two spans that touched would be read as one with a longer delimiter.
            pieces.append(" " * pieces[-1].endswith("`") + code(piece[1] or piece[0], in_table))
        else:
            pieces.append(_MARKUP.sub(r"\\\g<0>", piece[0]).replace("`", "&#96;"))
    return Markdown(_BLOCK_START.sub(r"\1\\", "".join(pieces)))


def code(text: object, in_table: bool = False) -> Markdown:
    line = " ".join(printable(text).split())
    ticks, pad = _longer_than_any_run(line, 1), " " * ("`" in line)
    if in_table:
        line = line.replace("|", "\\|")
    return Markdown(f"{ticks}{pad}{line}{pad}{ticks}" if line else "")


def fenced(text: str) -> Markdown:
    body = printable(text).strip("\n")
    fence = _longer_than_any_run(body, 3)
    return Markdown(f"{fence}text\n{body}\n{fence}")


def prose(text: str) -> Markdown:
    """Paragraphs and plain lists. Text that is laid out as code goes in a fence."""
    if re.search(r"```|^(  |\t)", text, re.MULTILINE):
        return fenced(text)
    lines = (re.fullmatch(r"([-*] |\d{1,3}\. )?(.*)", line) for line in printable(text).strip().split("\n"))
    return Markdown("\n".join((line[1] or "") + inline(line[2]) for line in lines if line))


def bullets(lines: list[str], heading: str = "") -> Markdown:
    """A list under its heading, or nothing at all."""
    top = f"## {heading}\n\n" if heading and lines else ""
    return Markdown(top + "".join(f"- {inline(line)}\n" for line in lines))


def _longer_than_any_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
