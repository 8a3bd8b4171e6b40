"""Agents' tools rewrite line endings. An edited file keeps its own, so that a diff shows only the real change."""

from collections import defaultdict, deque


def with_endings_of(old: bytes, new: bytes) -> bytes:
    """`new`, with each line ending as it did in `old`. A new line ends like the one above it."""
    is_binary = b"\0" in old or b"\0" in new
    if is_binary or b"\n" not in old:
        return new
    endings: defaultdict[bytes, deque[bytes]] = defaultdict(deque)
    for line in old.split(b"\n")[:-1]:
        endings[line.removesuffix(b"\r")].append(_ending_of(line))
    *lines, unfinished = new.split(b"\n")
    ending = _ending_of(old.partition(b"\n")[0])
    result = []
    for line in lines:
        text = line.removesuffix(b"\r")
        if endings[text]:
            ending = endings[text].popleft()
        result.append(text + ending)
    return b"".join(result) + unfinished


def _ending_of(line: bytes) -> bytes:
    return b"\r\n" if line.endswith(b"\r") else b"\n"
