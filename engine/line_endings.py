"""Agents' tools write LF. A file that had CRLF keeps it, line by line, so that a diff shows only the real change."""

from collections import defaultdict, deque

from ..core.store import Entry, Store


def keep_line_endings(store: Store, before: str, tree: str) -> str:
    edits = {
        path: (old, new)
        for path, (old, new) in store.changes(before, tree).items()
        if old and new and old.mode.startswith("100") and new.mode.startswith("100")
    }
    if not edits:
        return tree
    blobs = store.read_many([entry.id for pair in edits.values() for entry in pair])
    mended = {}
    for (path, (_, entry)), old, new in zip(edits.items(), blobs[::2], blobs[1::2], strict=True):
        if b"\r\n" in old and b"\0" not in old + new and (kept := with_endings_of(old, new)) != new:
            mended[path] = Entry(entry.mode, store.add_blob(kept))
    return store.edited(tree, mended)


def with_endings_of(old: bytes, new: bytes) -> bytes:
    """Each line ends as it did before. A new line ends like the one above it."""
    endings: defaultdict[bytes, deque[bytes]] = defaultdict(deque)
    for line in old.split(b"\n")[:-1]:
        endings[line.removesuffix(b"\r")].append(b"\r\n" if line.endswith(b"\r") else b"\n")
    *lines, unfinished = new.split(b"\n")
    ending = b"\r\n" if old.partition(b"\n")[0].endswith(b"\r") else b"\n"
    result = []
    for text in (line.removesuffix(b"\r") for line in lines):
        ending = endings[text].popleft() if endings[text] else ending
        result.append(text + ending)
    return b"".join(result) + unfinished
