"""Taking the user's files as they stand, and saying what of them no gate will see."""

from collections.abc import Callable, Collection
from pathlib import PurePosixPath

from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.operations import unresolved_conflicts
from gauntlet.core.repo.store import Snapshot, Store
from gauntlet.core.status import GauntletError
from gauntlet.core.text import counted
from gauntlet.engine.calls.excerpts import listed


def take_snapshot(store: Store, wanted: Callable[[str], bool] = lambda name: True) -> Snapshot:
    """Refuses files with conflict markers that git still waits to have resolved."""
    if conflicts := unresolved_conflicts(store.checkout):
        raise GauntletError(
            f"{store.checkout.root} has unresolved conflicts, in {listed(conflicts)}.",
            "Resolve them and `git add` the files, or abort what caused them. Then try again.",
        )
    return store.snapshot(wanted)


def left_out_notices(store: Store, paths: Collection[str]) -> list[str]:
    """For the paths that a snapshot left out."""
    project = [path for path in paths if PurePosixPath(path).is_relative_to(store.checkout.subfolder)]
    repositories = [path for path in project if path.endswith("/")]
    files = [path for path in project if not path.endswith("/")]
    notices = []
    if repositories:
        notices.append(
            f"Uncommitted work in a submodule or nested repository was not judged: {listed(repositories)}. "
            "Only a commit that this repository records is."
        )
    if files:
        notices.append(f"Untracked files were left alone and not judged: {listed(files)}. `git add` any that belong.")
    return notices


def encrypted_files_notices(store: Store, commit: str, carried: Collection[str]) -> list[str]:
    """Tests that pass in the user's unlocked checkout can fail on what a fresh clone gets."""
    hidden = Filters(store).hidden_files(commit)
    withheld = [path for path in hidden if not any(map(PurePosixPath(path).is_relative_to, carried))]
    if not withheld:
        return []
    filters = ", ".join(sorted({hidden[path] for path in withheld}))
    return [
        f"Tests and agents get {counted(len(withheld), 'file')} as the git filter {filters} stores them, "
        f"as a fresh clone does: {listed(withheld)}. If the tests must read one, pass --carry with its path."
    ]
