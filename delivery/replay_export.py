"""A run's calls as a script for `--replay`, to reproduce it with no model."""

from collections import defaultdict
from typing import Any

from ..core.calls import Call
from ..core.receipt import Receipt
from ..core.store import SUBMODULE_MODE, Store

NOT_TEXT = "[This file is not UTF-8 text, so the export left out its content.]\n"


def replay_script(receipt: Receipt, store: Store) -> dict[str, Any]:
    """Not redacted: that is the caller's to do."""
    # Of a step that was begun again on a newer tree, the last go is the one that was kept.
    calls = sorted(receipt.calls, key=lambda call: (call.step.redo, call.step.attempt))
    last_go = {call.step.name: call.step.redo for call in calls if not call.fault}
    script = defaultdict(list)
    begun_at: dict[str, str] = {}
    for call in (call for call in calls if call.step.redo == last_go.get(call.step.name)):
        before = begun_at.get(call.before, call.before)
        if not call.fault:
            script[call.step.name].append(_entry(call, before, store))
        elif call.after:
            # A script cannot be cut short, so these edits go with the call that carried them on.
            begun_at[call.after] = before
    return dict(script)


def _entry(call: Call, before: str, store: Store) -> dict[str, Any]:
    entry = {"answer": call.answer, "cost_usd": call.cost_usd or 0}
    changes = store.changes(before, call.after) if call.after else {}
    # Deletions come first, since a file may have given way to a folder of its name.
    files: dict[str, str | None] = {path: None for path, (_, now) in changes.items() if now is None}
    written = {path: now.id for path, (_, now) in changes.items() if now and now.mode != SUBMODULE_MODE}
    for path, content in zip(written, store.read_many(list(written.values())), strict=True):
        try:
            files[path] = content.decode()
        except UnicodeDecodeError:
            files[path] = NOT_TEXT
    return entry | {"files": files} if files else entry
