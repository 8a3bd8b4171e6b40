"""A run's calls as a script for `--replay`, to reproduce it with no model."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gauntlet.core.records.calls import Call
from gauntlet.core.repo.store import FILE_MODE, LINK_MODE, SUBMODULE_MODE, Entry, Store

NOT_TEXT = "[This file is not UTF-8 text, so the export left out its content.]\n"

Redact = Callable[[str, str], str]
"""Is given a file's text and its path."""


def replay_script(calls: list[Call], store: Store, redact: Redact) -> tuple[dict[str, Any], list[str]]:
    """Return the script, and the paths of the files that it cannot make exactly as they were."""
    script = defaultdict(list)
    inexact: set[str] = set()
    # A script cannot be cut short, so the edits of a call that was go with the call that carried them on.
    # For each commit that such a call left, this has the commit at which the work began.
    work_began_at: dict[str, str] = {}
    for call in _calls_that_were_kept(calls):
        before = work_began_at.get(call.before, call.before)
        if call.fault:
            work_began_at[call.after or before] = before
            continue
        files: dict[str, str | None] = {}
        if call.after:
            files, inexact_in_call = _edits(store, before, call.after, redact)
            inexact |= inexact_in_call
        script[call.step.name].append({"answer": call.answer, "cost_usd": call.cost_usd or 0, "files": files})
    return dict(script), sorted(inexact)


def _calls_that_were_kept(calls: list[Call]) -> list[Call]:
    """Of a step that was redone on a newer tree, keep only the calls of the last redo that gave an answer."""
    in_order = sorted(calls, key=lambda call: (call.step.redo, call.step.attempt))
    last_redo = {call.step.name: call.step.redo for call in in_order if not call.fault}
    return [call for call in in_order if call.step.redo == last_redo.get(call.step.name)]


def _edits(store: Store, before: str, after: str, redact: Redact) -> tuple[dict[str, str | None], set[str]]:
    """Return each changed file's text, or None for a deletion, and the paths that this does not capture exactly."""
    changes = store.changes(before, after)
    files: dict[str, str | None] = {}
    written: dict[str, Entry] = {}
    for path, (_, new) in changes.items():
        if new is None:
            files[path] = None  # Deletions come first, since a file may have given way to a folder of its name.
        elif new.mode != SUBMODULE_MODE:
            written[path] = new
    inexact = set()
    contents = store.read_many([entry.id for entry in written.values()])
    for (path, new), content in zip(written.items(), contents, strict=True):
        text = _as_text(content)
        files[path] = redact(text, path)
        old, _ = changes[path]
        mode_in_replay = old.mode if old else FILE_MODE  # A script can set no mode, and make no link.
        if text == NOT_TEXT or new.mode == LINK_MODE or new.mode != mode_in_replay:
            inexact.add(path)
    return files, inexact


def _as_text(content: bytes) -> str:
    if b"\0" in content:
        return NOT_TEXT  # UTF-16 can pass for UTF-8, and a secret in it would not be redacted.
    try:
        return content.decode()
    except UnicodeDecodeError:
        return NOT_TEXT
