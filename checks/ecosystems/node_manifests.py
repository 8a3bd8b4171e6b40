"""What a Node project's package.json and lockfile say, read without running anything."""

import posixpath
import re

from gauntlet.core.repo.tree import Tree, folder_of, join

_MANAGERS = {"bun.lock": "bun", "bun.lockb": "bun", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_MANAGERS |= {"package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def _recipe(scripts: dict[str, str], name: str) -> str:
    """The script, and those that run with it or from it."""
    names = [name]
    for each in names:
        called = re.findall(r"(?:run(?:-[sp])?|yarn|pnpm|npm-run-all) +([\w:-]+)", str(scripts.get(each, "")))
        names += [other for other in (f"pre{each}", f"post{each}", *called) if other in scripts and other not in names]
    return "\n".join(str(scripts[each]) for each in names if each in scripts)


def _is_workspace(tree: Tree, folder: str) -> bool:
    return join(folder, "pnpm-workspace.yaml") in tree or "workspaces" in tree.json(join(folder, "package.json"))


def _workspace_root(tree: Tree, folder: str) -> str:
    outer = folder
    while outer != "." and not tree.first(outer, *_MANAGERS):
        if _is_workspace(tree, outer := folder_of(outer)):
            return outer
    return folder


def _manager(tree: Tree, folder: str) -> str:
    top = _workspace_root(tree, folder)
    if lockfile := tree.first(top, *_MANAGERS):
        return _MANAGERS[posixpath.basename(lockfile)]
    named = str(tree.json(join(top, "package.json")).get("packageManager")).partition("@")[0]
    return named if named in _MANAGERS.values() else "pnpm" if join(top, "pnpm-workspace.yaml") in tree else "npm"
