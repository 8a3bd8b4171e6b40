"""A run's calls as a script for `--replay`, to reproduce it with no model."""

from collections import defaultdict
from typing import Any

from ..core.calls import Call
from ..core.receipt import Receipt
from ..core.store import SUBMODULE_MODE, Store

NOT_TEXT = "[This file is not UTF-8 text, so the export left out its content.]\n"


def replay_script(receipt: Receipt, store: Store) -> dict[str, Any]:
    """Not redacted: that is the caller's to do."""
    attempts: defaultdict[str, dict[int, Call]] = defaultdict(dict)
    # Of a step that was begun again on a newer tree, the last try is the one that was kept.
    for call in sorted(receipt.calls, key=lambda call: call.step.redo):
        if not call.fault:
            attempts[call.step.name][call.step.attempt] = call
    # An entry is found by its position, so an attempt that never finished takes the next one's.
    return {
        name: [_entry(calls[min(n for n in calls if n >= attempt)], store) for attempt in range(1, max(calls) + 1)]
        for name, calls in attempts.items()
    }


def _entry(call: Call, store: Store) -> dict[str, Any]:
    entry = {"answer": call.answer, "cost_usd": call.cost_usd or 0}
    changes = store.changes(call.before, call.after) if call.before and call.after else {}
    # Deletions come first, since a file may have given way to a folder of its name.
    files: dict[str, str | None] = {path: None for path, (_, now) in changes.items() if now is None}
    written = {path: now.id for path, (_, now) in changes.items() if now and now.mode != SUBMODULE_MODE}
    for path, content in zip(written, store.read_many(list(written.values())), strict=True):
        try:
            files[path] = content.decode()
        except UnicodeDecodeError:
            files[path] = NOT_TEXT
    return entry | {"files": files} if files else entry
