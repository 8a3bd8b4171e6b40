"""What a Node project's package.json and lockfile say, read without running anything."""

import posixpath
import re

from gauntlet.core.repo.tree import Tree, folder_of, join

# Where a project has several lockfiles, the first of these decides.
MANAGER_BY_LOCKFILE = {
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_CALLED_SCRIPT = re.compile(r"(?:run(?:-[sp])?|yarn|pnpm|npm-run-all) +([\w:-]+)")  # npm run test:unit


def script_recipe(scripts: dict[str, str], name: str) -> str:
    """Return the text of a script, and of those that run with it or from it, one to a line."""
    names = [name]
    for current in names:  # The list grows as scripts are found.
        called = _CALLED_SCRIPT.findall(str(scripts.get(current, "")))
        related = (f"pre{current}", f"post{current}", *called)
        names += [other for other in related if other in scripts and other not in names]
    return "\n".join(str(scripts[found]) for found in names if found in scripts)


def is_workspace(tree: Tree, folder: str) -> bool:
    return join(folder, "pnpm-workspace.yaml") in tree or "workspaces" in tree.json(join(folder, "package.json"))


def workspace_root(tree: Tree, folder: str) -> str:
    """Return the workspace above the folder, or the folder itself if there is none or a lockfile comes first."""
    outer = folder
    while outer != "." and not tree.first(outer, *MANAGER_BY_LOCKFILE):
        outer = folder_of(outer)
        if is_workspace(tree, outer):
            return outer
    return folder


def package_manager(tree: Tree, folder: str) -> str:
    """Return npm, yarn, pnpm or bun, by the project's lockfile or else its `packageManager`."""
    top = workspace_root(tree, folder)
    if lockfile := tree.first(top, *MANAGER_BY_LOCKFILE):
        return MANAGER_BY_LOCKFILE[posixpath.basename(lockfile)]
    named = str(tree.json(join(top, "package.json")).get("packageManager")).partition("@")[0]
    if named in MANAGER_BY_LOCKFILE.values():
        return named
    return "pnpm" if join(top, "pnpm-workspace.yaml") in tree else "npm"
