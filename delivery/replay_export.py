"""A run's calls as a script for `--replay`, to reproduce it with no model."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gauntlet.core.records.calls import Call
from gauntlet.core.repo.store import FILE_MODE, LINK_MODE, SUBMODULE_MODE, Store

NOT_TEXT = "[This file is not UTF-8 text, so the export left out its content.]\n"


def replay_script(
    calls: list[Call], store: Store, redact: Callable[[str, str], str]
) -> tuple[dict[str, Any], list[str]]:
    """The script, and the files that it cannot make as they were. `redact` is given a file's text and its path."""
    # Of a step that was begun again on a newer tree, the last go is the one that was kept.
    calls = sorted(calls, key=lambda call: (call.step.redo, call.step.attempt))
    last_go = {call.step.name: call.step.redo for call in calls if not call.fault}
    script, inexact = defaultdict(list), set()
    begun_at: dict[str, str] = {}
    for call in (call for call in calls if call.step.redo == last_go.get(call.step.name)):
        before = begun_at.get(call.before, call.before)
        if call.fault:
            # A script cannot be cut short, so these edits go with the call that carried them on.
            begun_at[call.after or before] = before
            continue
        changes = store.changes(before, call.after) if call.after else {}
        # Deletions come first, since a file may have given way to a folder of its name.
        files: dict[str, str | None] = {path: None for path, (_, now) in changes.items() if now is None}
        written = {path: now for path, (_, now) in changes.items() if now and now.mode != SUBMODULE_MODE}
        for path, content in zip(written, store.read_many([now.id for now in written.values()]), strict=True):
            text, was, mode = _text(content), changes[path][0], written[path].mode
            files[path] = redact(text, path)
            if text == NOT_TEXT or mode == LINK_MODE or mode != (was.mode if was else FILE_MODE):
                inexact.add(path)
        script[call.step.name].append({"answer": call.answer, "cost_usd": call.cost_usd or 0, "files": files})
    return dict(script), sorted(inexact)


def _text(content: bytes) -> str:
    """UTF-16 can pass for UTF-8, and a secret in it would not be redacted."""
    try:
        return NOT_TEXT if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return NOT_TEXT
