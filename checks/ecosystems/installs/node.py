"""Node's dependencies, through npm, yarn, pnpm or bun.

The installed packages are cached and read-only. Each environment gets `node_modules` folders of links to them.
"""

import asyncio
import json
import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.ecosystems.node_manifests import (
    DEPENDENCY_KEYS,
    MANAGER_BY_LOCKFILE,
    is_workspace,
    package_manager,
    workspace_root,
)
from gauntlet.checks.environment import TestEnvironment, program_identity
from gauntlet.core.files import remove
from gauntlet.core.repo.path_kinds import is_test_file
from gauntlet.core.repo.tree import BadManifest, Tree, dig, folder_of, join
from gauntlet.core.sandbox.policy import Sandbox

# Not frozen: an author may have added a dependency. The lockfile still decides every version that it names.
_INSTALL = {
    "npm": ["install", "--no-audit", "--no-fund"],
    "pnpm": ["install", "--no-frozen-lockfile", "--config.package-import-method=copy"],
    "yarn": ["install"],
    "bun": ["install", "--backend=copyfile"],
}
_RELOCK = {"npm": "--package-lock-only", "pnpm": "--lockfile-only", "bun": "--lockfile-only"}
# Yarn 2 and later would use Plug'n'Play, which cannot be linked to, and would freeze the lockfile in CI.
_YARN_SETTINGS = {"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
# Each would look for the network before a script runs.
_NPM_OFFLINE = {
    "npm_config_update_notifier": "false",
    # So that a script that needs the registry fails soon, and not after 70 seconds.
    "npm_config_fetch_retry_mintimeout": "500",
    "npm_config_fetch_retry_maxtimeout": "500",
}
_PNPM_OFFLINE = {
    "npm_config_verify_deps_before_run": "false",
    "npm_config_manage_package_manager_versions": "false",
    # From version 11, pnpm reads only its own prefix.
    "pnpm_config_verify_deps_before_run": "false",
    "pnpm_config_pm_on_fail": "ignore",
}
_IDENTITY = ("name", "version", "bin")
# The keys of package.json that an install depends on.
_FOR_INSTALLER = {
    *DEPENDENCY_KEYS,
    *_IDENTITY,
    "private",
    "workspaces",
    "overrides",
    "resolutions",
    "pnpm",
    "peerDependenciesMeta",
    "trustedDependencies",
    "patchedDependencies",
    "packageManager",
}
_INSTALLER_FILES = re.compile(r"\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|pnpm-workspace\.yaml|(patches|\.yarn)/.*|.*\.tgz")


async def prepare(environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
    """Supply the project's packages, put their programs on PATH, and keep the package manager offline."""
    tree = environment.tree
    top = workspace_root(tree, folder)
    programs = [environment.root / package / "node_modules/.bin" for package in dict.fromkeys((folder, top))]
    manager = package_manager(tree, top)
    files = _installer_files(tree, top, extra)
    environment.sandbox = environment.sandbox.allowing(env=_YARN_SETTINGS, path=programs)
    manifests = [json.loads(text) for name, text in files.items() if name.endswith("package.json")]
    if any(manifest.get(key) for manifest in manifests for key in (*DEPENDENCY_KEYS, "workspaces")):
        await _supply(environment, top, manager, files)
    environment.sandbox = environment.sandbox.allowing(env=_PNPM_OFFLINE if manager == "pnpm" else _NPM_OFFLINE)


async def relock(environment: TestEnvironment, folder: str, lockfile: str) -> None:
    manager = MANAGER_BY_LOCKFILE[lockfile]
    command = [manager, *_INSTALL[manager], "--ignore-scripts", *filter(None, [_RELOCK.get(manager)])]
    if manager == "yarn" and "\n__metadata:" in environment.tree.text(join(folder, lockfile)):  # Yarn 2 and later.
        command = ["yarn", "install", "--mode=update-lockfile"]
    sandbox = environment.sandbox.for_installing().allowing(env=_YARN_SETTINGS)
    await environment.run_setup_step(command, environment.root / folder, sandbox)


async def _supply(environment: TestEnvironment, top: str, manager: str, files: dict[str, str]) -> None:
    """Install the packages into the cache if need be, and give each member of the workspace its `node_modules`."""
    environment.which(manager)
    tree = environment.tree

    async def install(cached: Path, sandbox: Sandbox) -> str:
        for name, text in files.items():
            (cached / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith("package.json"):
                (cached / name).write_text(text, "utf-8")
            else:
                shutil.copyfile(environment.root / top / name, cached / name)
        await environment.run_setup_step([manager, *_INSTALL[manager]], cached, sandbox)
        return await environment.run_setup_step(["bun" if manager == "bun" else "node", "--version"], cached, sandbox)

    cached = await environment.dependencies(
        "node", (files, manager, program_identity("node", environment.sandbox)), install
    )
    members = [folder_of(name) for name in files if name.endswith("package.json")]
    # Next refuses a link that leads out of the project, and Vitest writes into its own package to test types.
    copied = any((cached / member / "node_modules/next").exists() for member in members)
    if "vitest" in environment.recipes and any(re.search(r"\.(test|spec)-d\.", path) for path in tree.files):
        copied = True
    for member in members:
        source = cached / member / "node_modules"
        target = join(top, f"{member}/node_modules")
        if source.is_dir() and not tree.under(target):
            remove(environment.root / target)
            if copied:
                await asyncio.to_thread(shutil.copytree, source, environment.root / target, symlinks=True)
            else:
                _link_packages(source, environment.root / target, cached, environment.root / top)


def _installer_files(tree: Tree, top: str, extra: Sequence[str]) -> dict[str, str]:
    """Return all that an install depends on: manifests without their scripts, and the blob ids of other files."""
    root = tree.json(join(top, "package.json"))
    has_members = is_workspace(tree, top) or bool(re.search(r'"(file|link):', json.dumps(root)))
    files = {"package.json": ""}
    for path in tree.under(top):
        name = posixpath.relpath(path, top) if top != "." else path
        if name in MANAGER_BY_LOCKFILE or _INSTALLER_FILES.fullmatch(name):
            files[name] = tree.files[path]
        elif has_members and name.endswith("/package.json") and not is_test_file(name) and "node_modules/" not in name:
            files[name] = ""
    for name in [name for name in files if name.endswith("package.json")]:
        manifest = {key: value for key, value in tree.json(join(top, name)).items() if key in _FOR_INSTALLER}
        if any(not isinstance(manifest.get(key, {}), dict) for key in DEPENDENCY_KEYS):
            raise BadManifest(join(top, name), "its dependencies must be names with versions")
        if name == "package.json":
            for request in extra:
                package, version = re.findall(r"(@?[^@<>=~ ]+)@?(.*)", request)[0]
                if not any(package in manifest.get(key, {}) for key in DEPENDENCY_KEYS):
                    manifest["devDependencies"] = {**manifest.get("devDependencies", {}), package: version or "*"}
        if not has_members:  # So that a release, or a project with the same needs, finds the cache.
            manifest = {key: value for key, value in manifest.items() if key not in _IDENTITY}
        if "patch-package" in str(dig(tree.json(join(top, name)), "scripts").get("postinstall")):
            manifest["scripts"] = {"postinstall": "patch-package"}  # It edits the packages, so it cannot wait.
        files[name] = json.dumps(manifest, sort_keys=True)
    return files


def _link_packages(source: Path, target: Path, cached: Path, checkout: Path) -> None:
    """Make `target` a folder of links to the packages in `source`. The workspace's own packages link to the tree.

    It is a real folder, and not one link, since tools write their caches there.
    """
    target.mkdir(parents=True)
    for entry in source.iterdir():
        link = target / entry.name
        if entry.is_symlink():
            leads_to = Path(os.path.normpath(entry.parent / entry.readlink()))
            local = leads_to.is_relative_to(cached) and "node_modules" not in leads_to.relative_to(cached).parts
            to_tree = local or (source.name == ".bin" and leads_to.is_relative_to(cached))
            link.symlink_to(checkout / leads_to.relative_to(cached) if to_tree else entry, entry.is_dir())
        elif entry.name.startswith("@") or entry.name == ".bin":
            _link_packages(entry, link, cached, checkout)
        elif source.name == ".bin":
            shutil.copy(entry, link)  # pnpm's scripts find their packages from where they stand.
        elif entry.name != ".cache":
            link.symlink_to(entry, entry.is_dir())
