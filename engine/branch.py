"""The one branch in the user's repository that a run writes to, and the edits that the user makes there."""

from ..checks.ecosystems import ECOSYSTEMS
from ..core.checkout import Checkout
from ..core.journal import Journal
from ..core.status import GauntletError, Paused
from ..core.store import Store
from .entries import PUBLISHING, USER_HAS, Start

_PROSE = (".md", ".rst", ".txt")


class Branch:
    def __init__(self, store: Store, journal: Journal, start: Start) -> None:
        self._store, self._journal, self._start = store, journal, start
        self._checkout = store.checkout
        self._ref = f"refs/heads/{start.branch}"

    def edits(self) -> tuple[str, str] | None:
        """Commits of what the run last saw there and of what is there now, if they differ."""
        return self._edits(self._now()) if self._start.branch else None

    def acknowledge(self, commit: str) -> None:
        self._journal.add(USER_HAS, commit)

    def is_in_use(self) -> bool:
        """Checked out by the user, in a repository whose files a run must never change."""
        return bool(self._checked_out_at()) and not self._is_workspace()

    def require_free(self) -> None:
        if self.is_in_use():
            raise GauntletError(
                f"The branch {self._start.branch} is checked out in {self._checked_out_at()}, so it cannot be moved.",
                "Switch to another branch there, and resume.",
            )

    def publish(self, commit: str) -> str:
        """Move the branch forward to the tree of `commit`. Returns its new tip."""
        store, git = self._store, self._checkout.git
        tip, now = self._checkout.commit_of(self._ref), self._now()
        if self._edits(now):
            raise Paused(
                f"{self._start.branch} was edited while the run was working, and nothing there was overwritten.",
                "Resume to merge your edits and reopen the gates.",
            )
        commit = self._on_top_of(tip, commit) if tip else commit
        if commit != tip or (now and store.tree_of(now) != store.tree_of(commit)):
            self.require_free()
            store.export(commit, since=tip or self._start.commit)
            self._journal.put(PUBLISHING, self._intent(commit), commit)
            if now and self._is_workspace():
                self._update_files(now, commit)
            git("update-ref", "-m", "gauntlet", self._ref, commit, tip or "")
        if self._journal.last(USER_HAS) != commit:
            self.acknowledge(commit)
        return commit

    def _on_top_of(self, tip: str, commit: str) -> str:
        store = self._store
        if store.is_ancestor(tip, commit):
            return commit
        if store.tree_of(tip) == store.tree_of(commit):
            return tip
        # History that the user has rewritten since it was published must not come back through a merge.
        is_intact = store.is_ancestor(self._journal.last(PUBLISHING) or tip, tip)
        parents = [tip, commit] if is_intact and not store.is_ancestor(commit, tip) else [tip]
        return store.commit(store.tree_of(commit), parents, "Bring in the result of the run")

    def _update_files(self, now: str, commit: str) -> None:
        """A two-way merge from the files as they stand, which git refuses if one of them changes meanwhile."""
        git = self._checkout.git
        self._store.export(now, since=self._start.commit)
        git("read-tree", now)
        git("update-index", "-q", "--refresh")
        git("read-tree", "-m", "-u", now, commit)

    def _edits(self, now: str | None) -> tuple[str, str] | None:
        seen = self._journal.last(USER_HAS) or self._start.commit
        if now is None or self._store.tree_of(now) == self._store.tree_of(seen):
            return None
        # A crash in the middle of publishing leaves our own files there, which are no edit of the user's.
        return None if self._journal.has(PUBLISHING, self._intent(now)) else (seen, now)

    def _intent(self, commit: str) -> str:
        return f"{self._journal.count(USER_HAS)}:{self._store.tree_of(commit)}"

    def _now(self) -> str | None:
        return self._store.snapshot(_is_project_file) if self._is_workspace() else self._checkout.commit_of(self._ref)

    def _checked_out_at(self) -> str:
        return self._checkout.git("for-each-ref", "--format=%(worktreepath)", self._ref)

    def _is_workspace(self) -> bool:
        return self._start.mode == "build" and self._checkout.branch() == self._start.branch


def _is_project_file(name: str) -> bool:
    """An untracked file counts as an edit only if it is code, a manifest or prose. Data that the user tried the
    program on must not be committed, shown to a model or pushed."""
    return name.endswith((*_PROSE, *(end for each in ECOSYSTEMS for end in (*each.suffixes, *each.manifests))))


def free_branch_name(checkout: Checkout, wanted: str) -> str:
    if checkout.git.maybe("check-ref-format", f"refs/heads/{wanted}") is None or wanted.startswith("-"):
        raise GauntletError(f"{wanted!r} is not a valid branch name.", "Change branch_prefix.")
    taken = set(checkout.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n"))
    if clash := next((name for name in taken if wanted.startswith(f"{name}/")), None):
        raise GauntletError(f"Git cannot make {wanted} while there is a branch {clash}.", "Rename that branch.")
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)
