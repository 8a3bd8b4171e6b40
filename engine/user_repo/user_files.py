"""Taking the user's files as they stand, and saying what of them no gate will see."""

from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from gauntlet.core.repo.carried import carried_names
from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.operations import unresolved_conflicts
from gauntlet.core.repo.snapshots import Snapshot, snapshot
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError
from gauntlet.core.text import counted
from gauntlet.engine.notices import listed


def take_snapshot(
    store: Store, wanted: Callable[[str], bool] = lambda name: True, *, with_hidden_edits: bool = True
) -> Snapshot:
    """Take a `snapshot`, unless git is still waiting to have conflicts resolved."""
    if conflicts := unresolved_conflicts(store.checkout):
        raise GauntletError(
            f"{store.checkout.root} has unresolved conflicts, in {listed(conflicts)}.",
            "Resolve them and `git add` the files, or abort what caused them. Then try again.",
        )
    return snapshot(store, wanted, with_hidden_edits=with_hidden_edits)


def unjudged_notices(store: Store, taken: Snapshot, carry: Sequence[str]) -> list[str]:
    """Say how what the gates see differs from the user's files."""
    return left_out_notices(store, taken) + _encrypted_files_notices(store, taken.commit, carry)


def left_out_notices(store: Store, taken: Snapshot) -> list[str]:
    """Name what the user has in the project that a snapshot left out."""
    in_project = [path for path in taken.left_out if _is_under(path, [store.checkout.subfolder])]
    repositories = [path for path in in_project if path.endswith("/")]
    files = [path for path in in_project if not path.endswith("/")]
    notices = []
    if repositories:
        notices.append(
            f"Uncommitted work in a submodule or nested repository was not judged: {listed(repositories)}. "
            "Only a commit that this repository records is."
        )
    if files:
        notices.append(f"Untracked files were left alone and not judged: {listed(files)}. `git add` any that belong.")
    if taken.hidden_edits:
        notices.append(f"Edits that you have told git to overlook were not judged: {listed(taken.hidden_edits)}.")
    return notices


def _encrypted_files_notices(store: Store, commit: str, carry: Sequence[str]) -> list[str]:
    """Warn that tests which pass in the user's unlocked checkout can fail on what a fresh clone gets."""
    filter_of = Filters(store).hidden_files(commit)
    carried = carried_names(store.checkout, carry) if filter_of else []
    withheld = [path for path in filter_of if not _is_under(path, carried)]
    if not withheld:
        return []
    filters = ", ".join(sorted({filter_of[path] for path in withheld}))
    return [
        f"Tests and agents get {counted(len(withheld), 'file')} as the git filter {filters} stores them, "
        f"as a fresh clone does: {listed(withheld)}. If the tests must read one, pass --carry with its path."
    ]


def _is_under(path: str, folders: Collection[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, folders))
