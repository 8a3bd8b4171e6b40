"""Committing what an author did in its worktree, and naming whatever of it will not be delivered."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gauntlet.core.records.calls import Step
from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.staging import stage
from gauntlet.core.repo.worktrees import Worktree
from gauntlet.engine.calls.excerpts import listed
from gauntlet.verifier import is_lockfile

if TYPE_CHECKING:
    from gauntlet.engine.run import Run


def commit_edits(run: "Run", worktree: Worktree, step: Step) -> str:
    """A commit of the author's edits, or the one that it began on if none is kept."""
    store = run.store
    before = worktree.commit
    staged = stage(worktree)
    changes = store.changes(before, staged.tree)
    forbidden = _forbidden_edits(run, list(changes))
    tree = store.edited(staged.tree, {path: changes[path][0] for path in forbidden})
    report_left_out(run, step.name, staged.left_out | forbidden)
    if tree == store.tree_of(before):
        commit = before
    else:
        commit = store.commit(tree, [before], step.key)
    # Once the scanner has seen a secret in the files, it also redacts it where the answer quotes it bare.
    run.scanner.scan_change(store, before, commit)
    return commit


def _forbidden_edits(run: "Run", paths: list[str]) -> dict[str, str]:
    forbidden = {}
    folder = f"{run.start.subfolder}/"
    # A build's files land in the user's checkout, where git runs a filter's script outside any sandbox.
    scripts = Filters(run.store).scripts() if run.start.mode == "build" else set()
    for path in paths:
        if path in scripts:
            forbidden[path] = "is run by one of your git filters"
        # No gate looks outside the project's folder. A monorepo's lockfile is above it, and is judged with it.
        elif folder != "./" and not path.startswith(folder) and not is_lockfile(path):
            forbidden[path] = f"is outside {folder}"
    return forbidden


def report_left_out(run: "Run", author: str, reasons: Mapping[str, str]) -> None:
    """Tell the user, and the roles that come later."""
    run.situation.left_out.update(reasons)
    by_reason = defaultdict(list)
    for path, reason in reasons.items():
        by_reason[reason].append(path)
    for reason, paths in by_reason.items():
        subject = "it" if len(paths) == 1 else "each"
        run.notice(f"{author}'s edit of {listed(paths)} was left out: {subject} {reason}.")
