"""Bounded views of a tree for prompts, so that a role does not spend its turns finding them."""

import re
from collections import Counter
from collections.abc import Sequence

from gauntlet.core.records.answers import Finding
from gauntlet.core.repo.store import Store
from gauntlet.core.text import clip, counted, one_line
from gauntlet.verifier import is_lockfile

MAP_LINES = 200
NAMED_PATHS = 20
DIFF_CHARACTERS = 60_000


def file_map(store: Store, commit: str) -> str:
    """Every file, or in a large repository as many levels of folders as fit."""
    paths = [path.split("/") for path in store.git.fields("ls-tree", "-r", "-z", "--name-only", commit)]
    lines: list[str] = []
    for depth in range(1, max(map(len, paths), default=0) + 1):
        groups = Counter("/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in paths)
        if lines and len(groups) > MAP_LINES:
            break
        lines = [f"{name} ({counted(count, 'file')})" if name[-1] == "/" else name for name, count in groups.items()]
    more = [f"... and {len(lines) - MAP_LINES:,} more"] if len(lines) > MAP_LINES else []
    return "\n".join(map(one_line, lines[:MAP_LINES] + more)) or "(empty)"


def bounded_diff(store: Store, old: str, new: str) -> str:
    """Whole files while they fit. The rest are named, so that the reader can open them."""
    shown, left_out, room = [], [], DIFF_CHARACTERS
    for part in re.split(r"(?m)^(?=diff --git )", store.diff(old, new))[1:]:
        name = part.partition("\n")[0].rpartition(" b/")[2]
        if len(part) > room or is_lockfile(name):
            left_out.append(name)
        else:
            shown.append(part)
            room -= len(part)
    return "".join(shown) + (f"\nAlso changed, not shown: {clip(', '.join(left_out), 4000)}" if left_out else "")


def listed(paths: Sequence[str]) -> str:
    """The paths for a notice: by name while they fit, and then by the folders that hold the rest."""
    named = ", ".join(paths[:NAMED_PATHS])
    if len(paths) <= NAMED_PATHS:
        return named
    rest = paths[NAMED_PATHS:]
    folders = sorted({path.partition("/")[0] + "/" if "/" in path else "./" for path in rest})
    return f"{named} and {len(rest):,} more in {', '.join(folders[:NAMED_PATHS])}"


def located(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    return one_line(f"{place}: {finding.title}" if place else finding.title, 300)
