"""Bounded excerpts of a tree for prompts, so that a role does not spend its turns finding them."""

import re
from collections import Counter

from gauntlet.core.records.answers import Finding
from gauntlet.core.repo.store import Store
from gauntlet.core.text import clip, counted, one_line
from gauntlet.verifier import is_lockfile

MAX_MAP_LINES = 200
MAX_DIFF_CHARACTERS = 60_000
_START_OF_FILE_DIFF = re.compile(r"(?m)^(?=diff --git )")


def file_map(store: Store, commit: str) -> str:
    """List every file or, in a large repository, as many levels of folders as fit."""
    paths = [path.split("/") for path in store.git.fields("ls-tree", "-r", "-z", "--name-only", commit)]
    deepest = max(map(len, paths), default=0)
    lines = _listing(paths, depth=1)
    for depth in range(2, deepest + 1):
        deeper = _listing(paths, depth)
        if len(deeper) > MAX_MAP_LINES:
            break
        lines = deeper
    if len(lines) > MAX_MAP_LINES:
        lines[MAX_MAP_LINES:] = [f"... and {len(lines) - MAX_MAP_LINES:,} more"]
    return "\n".join(map(one_line, lines)) or "(empty)"


def _listing(paths: list[list[str]], depth: int) -> list[str]:
    """One line for each file down to `depth`, and for each folder at that depth."""
    files_in: Counter[str] = Counter()
    for parts in paths:
        name = "/".join(parts[:depth])
        files_in[f"{name}/" if len(parts) > depth else name] += 1
    return [f"{name} ({counted(count, 'file')})" if name.endswith("/") else name for name, count in files_in.items()]


def bounded_diff(store: Store, old: str, new: str) -> str:
    """Show the diff of each file while it fits. The rest are named, so that the reader can open them."""
    shown = ""
    not_shown = []
    for file_diff in _START_OF_FILE_DIFF.split(store.diff(old, new))[1:]:
        name = file_diff.partition("\n")[0].rpartition(" b/")[2]
        if is_lockfile(name) or len(shown) + len(file_diff) > MAX_DIFF_CHARACTERS:
            not_shown.append(name)
        else:
            shown += file_diff
    if not_shown:
        shown += f"\nAlso changed, not shown: {clip(', '.join(not_shown), 4000)}"
    return shown


def located(finding: Finding) -> str:
    """Describe a finding on one line, as "file:line: title"."""
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    return one_line(f"{place}: {finding.title}" if place else finding.title, 300)
