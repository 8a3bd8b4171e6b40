"""The tree of each commit and the projects in it, each worked out once."""

import asyncio
import functools
from collections.abc import Sequence

from gauntlet.checks.cache import Memo
from gauntlet.checks.projects import Project, find_projects
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.tree import BadManifest, Tree, is_under
from gauntlet.core.settings import VerifySettings

# Each tree holds a listing of the whole repository, so a long run must not keep them all.
_TREES_KEPT = 16


class ProjectIndex:
    def __init__(self, store: Store, settings: VerifySettings) -> None:
        self.store = store
        self._settings = settings
        self._memo = Memo()
        self._tree = functools.lru_cache(_TREES_KEPT)(functools.partial(Tree, store, texts={}))

    def tree(self, commit: str) -> Tree:
        return self._tree(commit)

    async def projects(self, tree: Tree) -> list[Project]:
        """Return the tree's projects, outer ones first. Raises `BadManifest` if a manifest cannot be read."""
        top = self.store.checkout.subfolder
        return await self._memo.once(tree.id, lambda: asyncio.to_thread(find_projects, tree, top, self._settings))

    async def readable_projects(self, tree: Tree) -> list[Project]:
        """Return the tree's projects, or none if a manifest is broken. This is for trees that are not being judged."""
        try:
            return await self.projects(tree)
        except BadManifest:
            return []


def _counterpart(project: Project, earlier: Sequence[Project], siblings: Sequence[Project]) -> Project | None:
    taken = {each.key for each in siblings if each is not project}
    same_folder = [each for each in earlier if each.folder == project.folder and each.key not in taken]
    return next((each for each in same_folder if each.key == project.key), same_folder[0] if same_folder else None)


def _home(path: str, projects: Sequence[Project]) -> Project:
    """The project whose runner would collect this file."""

    def fit(project: Project) -> tuple[bool, bool, bool, int]:
        in_language = any(path.endswith(ecosystem.suffixes) for ecosystem, _ in project.components)
        return is_under(path, project.folder), "test" in project.commands, in_language, len(project.folder)

    return max(projects, key=fit)
