"""Taking in what the user changed by hand between two sittings."""

from ..core.evidence import Waiver
from ..verifier import is_test_file
from .history import History
from .locks import Locks
from .run import Run


async def keep_user_edits(run: Run, history: History, locks: Locks, before: str, after: str) -> None:
    """Where an edit clashes with an agent's, the user's file wins."""
    store, head = run.store, history.head
    edits = store.changes(before, after)

    def merged() -> str:
        tree, conflicts = store.apply(before, after, head)
        if not conflicts:
            return tree
        if set(conflicts) <= edits.keys():
            return store.edited(tree, {path: edits[path][1] for path in conflicts})
        return store.edited(head, {path: now for path, (_, now) in edits.items()})  # A rename is involved.

    await history.advance(store.tree_of(run.commit(after, [head], merged)), "Keep the edits made by hand")
    run.notice("Your edits were kept, and the gates reopened.")
    for path, (was, _) in edits.items():
        if path in locks.files or (was and run.start.base and is_test_file(path)):
            locks.record_waiver(Waiver(subject=path, reason="The user edited it.", granted_by="the user"))
