"""Installing a project's dependencies for an author, and regenerating its lockfiles. Nothing here judges a tree."""

import asyncio
import re
from collections.abc import Sequence

from gauntlet.checks.ecosystems import ECOSYSTEMS
from gauntlet.checks.environment import SetupFailed
from gauntlet.checks.project_index import ProjectIndex
from gauntlet.checks.runner import TestRunner
from gauntlet.checks.shims import shims
from gauntlet.core.files import remove
from gauntlet.core.processes.machine_faults import raise_if_shortage
from gauntlet.core.repo.filters import Filters
from gauntlet.core.repo.tree import BadManifest, join
from gauntlet.core.repo.worktrees import Worktree
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.text import one_line

# A name with extras and a version range. No option, path or URL.
_PACKAGE = re.compile(r"(pypi|npm):((?:@[\w.-]+/)?[A-Za-z0-9][\w.-]*(?:\[[\w,-]+\])?(?:[@<>=!~ ][\w.*^~<>=!, -]*)?)")


class Dependencies:
    def __init__(self, runner: TestRunner, index: ProjectIndex) -> None:
        self._runner = runner
        self._index = index
        self._store = index.store
        self._show = runner.show

    async def equip(self, worktree: Worktree, dependencies: Sequence[str] = ()) -> Sandbox:
        """A sandbox in which an author can run the tests, with these packages too ("pypi:NAME", "npm:NAME")."""
        tree, top = self._index.tree(worktree.commit), self._store.checkout.subfolder
        projects = await self._index.readable_projects(tree)
        recipes = [project.recipes for project in projects]
        if dependencies and not any("test" in project.commands for project in projects):
            recipes.append("pytest")  # The first tests are about to be written.
        environment = self._runner.environment(tree, worktree, "\n".join(recipes), "author")
        before = set(await asyncio.to_thread(self._store.untracked, worktree.git))
        requests = [match for each in dependencies if (match := _PACKAGE.fullmatch(each.strip()))]
        for each in set(map(str.strip, dependencies)) - {match[0] for match in requests}:
            self._show(f"Not installing {one_line(each)}: give pypi:NAME or npm:NAME.")
        for ecosystem in ECOSYSTEMS:
            extra = sorted({match[2] for match in requests if match[1] == ecosystem.registry})
            folders = [folder for project in projects for each, folder in project.components if each is ecosystem]
            if not folders and (extra or any(path.endswith(ecosystem.suffixes) for path in tree.under(top))):
                folders = [top]
            for folder in reversed(folders):  # The outermost comes last, and so first on PATH.
                for packages in (extra, []) if extra else ([],):
                    try:
                        await ecosystem.prepare(environment, folder, packages)
                        break
                    except (SetupFailed, BadManifest) as failure:
                        self._show(f"Could not install the dependencies: {one_line(str(failure), 600)}")
        for built in set(await asyncio.to_thread(self._store.untracked, worktree.git)) - before:
            remove(worktree.path / built)  # Git does not ignore it, so it would pass for the author's work.
        return environment.sandbox.allowing(path=shims(environment))

    async def relock(self, commit: str, folders: Sequence[str]) -> str:
        """The id of the tree with the lockfiles in these folders regenerated. One that cannot be stays as it is."""
        tree, files = self._index.tree(commit), {}
        async with self._runner.worktrees.open(commit) as worktree:
            environment = self._runner.environment(tree, worktree, "", "author")
            for folder, ecosystem in ((each or ".", ecosystem) for each in folders for ecosystem in ECOSYSTEMS):
                for name in (name for name in ecosystem.lockfiles if join(folder, name) in tree):
                    path = join(folder, name)
                    if re.search(r"(?m)^<{7} ", tree.text(path)):
                        (worktree.path / path).unlink()
                    try:
                        await ecosystem.relock(environment, folder, name)
                        files[path] = (worktree.path / path).read_bytes()
                    except (SetupFailed, OSError) as failure:
                        if isinstance(failure, OSError):
                            raise_if_shortage(failure)
                        self._show(f"Could not regenerate {path}: {one_line(str(failure), 600)}")
        relocked, _ = await asyncio.to_thread(Filters(self._store).add_files, commit, files)
        return relocked
