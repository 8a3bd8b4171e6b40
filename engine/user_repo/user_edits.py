"""Taking in what the user changed by hand between two sittings."""

from collections.abc import Collection

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.records.evidence import Waiver
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError
from gauntlet.core.text import clip
from gauntlet.engine.calls.excerpts import located
from gauntlet.engine.run import Run
from gauntlet.verifier import is_test_file

MESSAGE = "Keep the edits made by hand"


def refuse_secrets(scanner: SecretScanner, store: Store, before: str, after: str) -> None:
    """Checked before the edits are taken in, since a fixer would then be shown the secret and told to delete it."""
    if found := scanner.scan_change(store, before, after):
        raise GauntletError(
            f"Your edits hold a secret, so they were left alone. {located(found[0])}.",
            f"Move it to an ignored file such as .env, or resume with --allow-secret {found[0].id}.",
        )


def with_user_edits(run: Run, head: str, before: str, after: str) -> str:
    """The tree of `head` with the edits. Where one clashes with an agent's, the user's file wins."""
    store, edits = run.store, run.store.changes(before, after)
    run.notice(f"Your edits were kept, and the gates reopened: {clip(', '.join(edits), 400)}")
    tree, conflicts = store.apply(before, after, head)
    if set(conflicts) <= edits.keys():
        return store.edited(tree, {path: edits[path][1] for path in conflicts})
    return store.edited(head, {path: now for path, (_, now) in edits.items()})  # A rename is involved.


def waivers_for_edits(run: Run, before: str, after: str, locked: Collection[str] = ()) -> list[Waiver]:
    """One for each locked file, and each test file that a base may have, which the user changed."""
    waivers = []
    for path, (was, _) in run.store.changes(before, after).items():
        if path in locked or (was and run.start.base and is_test_file(path)):
            waivers.append(Waiver(subject=path, reason="The user edited it.", granted_by="the user"))
    return waivers
