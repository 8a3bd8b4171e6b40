"""Taking in what the user changed by hand between two sessions."""

from collections.abc import Collection

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.journal import Journal
from gauntlet.core.records.evidence import Waiver
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError
from gauntlet.core.text import clip
from gauntlet.engine.calls.excerpts import located
from gauntlet.engine.notices import notify
from gauntlet.verifier import is_test_file

MESSAGE = "Keep the edits made by hand"


def refuse_secrets(scanner: SecretScanner, store: Store, before: str, after: str) -> None:
    """Raise if the edits add a secret. Once they were taken in, a fixer would be shown it and told to delete it."""
    if found := scanner.scan_change(store, before, after):
        raise GauntletError(
            f"Your edits hold a secret, so they were left alone. {located(found[0])}.",
            f"Move it to an ignored file such as .env, or resume with --allow-secret {found[0].id}.",
        )


def merge_user_edits(journal: Journal, store: Store, head: str, before: str, after: str) -> str:
    """Return the tree of `head` with the edits. Where one clashes with an agent's, the user's file wins."""
    users_files = {path: change.new for path, change in store.changes(before, after).items()}
    notify(journal, f"Your edits were kept, and the gates reopened: {clip(', '.join(users_files), 400)}")
    merge = store.apply(before, after, head)
    if set(merge.conflicts) <= users_files.keys():
        return store.edited(merge.tree, {path: users_files[path] for path in merge.conflicts})
    return store.edited(head, users_files)  # A rename is involved, so git has named other paths.


def waivers_for_edits(
    store: Store, before: str, after: str, *, has_base: bool, locked: Collection[str] = ()
) -> list[Waiver]:
    """Make a waiver for each binding file that the user changed: a locked one, or a test that a base may have."""
    waivers = []
    for path, change in store.changes(before, after).items():
        if path in locked or (has_base and change.old and is_test_file(path)):
            waivers.append(Waiver(subject=path, reason="The user edited it.", granted_by="the user"))
    return waivers
