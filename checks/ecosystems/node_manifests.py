"""What a Node project's package.json and lockfile say, read without running anything."""

import posixpath
import re

from gauntlet.core.repo.tree import Tree, folder_of, join

MANAGER_BY_LOCKFILE = {"bun.lock": "bun", "bun.lockb": "bun", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
MANAGER_BY_LOCKFILE |= {"package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def script_recipe(scripts: dict[str, str], name: str) -> str:
    """The script, and those that run with it or from it."""
    names = [name]
    for each in names:
        called = re.findall(r"(?:run(?:-[sp])?|yarn|pnpm|npm-run-all) +([\w:-]+)", str(scripts.get(each, "")))
        names += [other for other in (f"pre{each}", f"post{each}", *called) if other in scripts and other not in names]
    return "\n".join(str(scripts[each]) for each in names if each in scripts)


def is_workspace(tree: Tree, folder: str) -> bool:
    return join(folder, "pnpm-workspace.yaml") in tree or "workspaces" in tree.json(join(folder, "package.json"))


def workspace_root(tree: Tree, folder: str) -> str:
    outer = folder
    while outer != "." and not tree.first(outer, *MANAGER_BY_LOCKFILE):
        if is_workspace(tree, outer := folder_of(outer)):
            return outer
    return folder


def package_manager(tree: Tree, folder: str) -> str:
    top = workspace_root(tree, folder)
    if lockfile := tree.first(top, *MANAGER_BY_LOCKFILE):
        return MANAGER_BY_LOCKFILE[posixpath.basename(lockfile)]
    named = str(tree.json(join(top, "package.json")).get("packageManager")).partition("@")[0]
    return (
        named
        if named in MANAGER_BY_LOCKFILE.values()
        else "pnpm"
        if join(top, "pnpm-workspace.yaml") in tree
        else "npm"
    )
