"""Node and TypeScript: npm, yarn, pnpm and bun, with node:test, Jest, Vitest, Mocha, AVA, tape and bun's runner.

The installed packages are cached and read-only. Each bench gets `node_modules` folders of links to them.
"""

import asyncio
import json
import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from ast_grep_py import SgRoot

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem, Selection, intercept
from gauntlet.checks.environment import DATA, TestEnvironment, identity
from gauntlet.checks.results import read_junit
from gauntlet.core.documents import parse_json
from gauntlet.core.files import remove
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.path_kinds import is_test_file
from gauntlet.core.repo.tree import BadManifest, Tree, dig, folder_of, join
from gauntlet.core.sandbox.policy import Sandbox

_MANAGERS = {"bun.lock": "bun", "bun.lockb": "bun", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_MANAGERS |= {"package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
# Not frozen: an author may have added a dependency. The lockfile still decides every version that it names.
_INSTALL = {
    "npm": ["install", "--no-audit", "--no-fund"],
    "pnpm": ["install", "--no-frozen-lockfile", "--config.package-import-method=copy"],
    "yarn": ["install"],
    "bun": ["install", "--backend=copyfile"],
}
_RELOCK = {"npm": "--package-lock-only", "pnpm": "--lockfile-only", "bun": "--lockfile-only"}
# Yarn 2 and later would use Plug'n'Play, which cannot be linked into a bench, and would freeze the lockfile in CI.
_YARN_SETTINGS = {"YARN_NODE_LINKER": "node-modules", "YARN_ENABLE_IMMUTABLE_INSTALLS": "0"}
# Each would look for the network before a script runs. From version 11, pnpm reads only its own prefix.
_NPM_OFFLINE = {"npm_config_update_notifier": "false"}
_NPM_OFFLINE |= {"npm_config_fetch_retry_mintimeout": "500", "npm_config_fetch_retry_maxtimeout": "500"}  # Not 70 s.
_PNPM_OFFLINE = {"npm_config_verify_deps_before_run": "false", "npm_config_manage_package_manager_versions": "false"}
_PNPM_OFFLINE |= {"pnpm_config_verify_deps_before_run": "false", "pnpm_config_pm_on_fail": "ignore"}
_SCRIPTS: dict[CommandKind, tuple[str, ...]] = {
    "test": ("test",),
    "build": ("build",),
    "lint": ("lint",),
    "typecheck": ("typecheck", "type-check", "check-types"),
}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_IDENTITY = ("name", "version", "bin")
_FOR_INSTALLER = {*_DEPENDENCIES, *_IDENTITY, "private", "workspaces", "overrides", "resolutions", "pnpm"}
_FOR_INSTALLER |= {"peerDependenciesMeta", "trustedDependencies", "patchedDependencies", "packageManager"}
_RUNNER_KEYS = ("jest", "mocha", "vitest", "ava")
_KEEP_OBSERVERS = 'case $NODE_OPTIONS in *preload.cjs*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS "{};; esac'
_OWN_BUN_REPORT = """if [ "$1" = test ] && [ -n "$BUN_OPTIONS" ]; then unset BUN_OPTIONS
set -- "$@" --reporter=junit --reporter-outfile="$GAUNTLET_OBSERVE/bun-$$.xml"; fi"""
_INSTALLER_FILES = re.compile(r"\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|pnpm-workspace\.yaml|(patches|\.yarn)/.*|.*\.tgz")


class Node(Ecosystem):
    name = "node"
    manifests = ("package.json",)
    lockfiles = tuple(_MANAGERS)
    suffixes = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
    programs = ("node", "npm", "npx", "yarn", "pnpm", "bun", "jest", "vitest", "mocha")
    registry = "npm"

    def commands(self, tree: Tree, folder: str) -> dict[CommandKind, Command]:
        path, manager = join(folder, "package.json"), _manager(tree, folder)
        scripts = {name: str(script) for name, script in dig(tree.json(path), "scripts").items()}
        if "no test specified" in scripts.get("test", ""):
            del scripts["test"]  # What `npm init` writes.
        commands = {}
        for kind, names in _SCRIPTS.items():
            if name := next((each for each in names if scripts.get(each)), None):
                text = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
                commands[kind] = Command(text, path, _recipe(scripts, name))
        if "test" not in commands:
            tests = tree.texts(
                path for path in tree.under(folder) if path.endswith(self.suffixes) and is_test_file(path)
            )
            for module, text in (("node:test", "node --test"), ("bun:test", "bun test")):
                if source := next((path for path, code in tests.items() if module in code), None):
                    commands["test"] = Command(text, source)
        return commands

    def includes(self, tree: Tree, folder: str, nested: str) -> bool:
        if join(nested, "package.json") in tree and not {*_DEPENDENCIES, "scripts"} & set(
            tree.json(join(nested, "package.json"))
        ):
            return True  # It only sets the module type.
        return _is_workspace(tree, folder) and "test" in dig(tree.json(join(folder, "package.json")), "scripts")

    async def prepare(self, bench: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        tree, top = bench.tree, _workspace_root(bench.tree, folder)
        programs = [bench.root / each / "node_modules/.bin" for each in dict.fromkeys((folder, top))]
        manager, files = _manager(tree, top), _installer_files(tree, top, extra)
        bench.sandbox = bench.sandbox.allowing(env=_YARN_SETTINGS, path=programs)
        manifests = [json.loads(text) for name, text in files.items() if name.endswith("package.json")]
        if any(manifest.get(key) for manifest in manifests for key in (*_DEPENDENCIES, "workspaces")):
            await self._supply(bench, top, manager, files)
        bench.sandbox = bench.sandbox.allowing(env=_PNPM_OFFLINE if manager == "pnpm" else _NPM_OFFLINE)

    async def _supply(self, bench: TestEnvironment, top: str, manager: str, files: dict[str, str]) -> None:
        bench.which(manager)

        async def install(cached: Path, sandbox: Sandbox) -> str:
            for name, text in files.items():
                (cached / name).parent.mkdir(parents=True, exist_ok=True)
                if name.endswith("package.json"):
                    (cached / name).write_text(text, "utf-8")
                else:
                    shutil.copyfile(bench.root / top / name, cached / name)
            await bench.must([manager, *_INSTALL[manager]], cached, sandbox)
            return await bench.must(["bun" if manager == "bun" else "node", "--version"], cached, sandbox)

        cached = await bench.dependencies(self.name, (files, manager, identity("node", bench.sandbox)), install)
        members = [folder_of(name) for name in files if name.endswith("package.json")]
        # Next refuses a link that leads out of the project, and Vitest writes into its own package to test types.
        copied = any((cached / member / "node_modules/next").exists() for member in members)
        copied |= "vitest" in bench.recipes and any(re.search(r"\.(test|spec)-d\.", path) for path in bench.tree.files)
        for member in members:
            source, target = cached / member / "node_modules", join(top, f"{member}/node_modules")
            if source.is_dir() and not bench.tree.under(target):
                remove(bench.root / target)
                if copied:
                    await asyncio.to_thread(shutil.copytree, source, bench.root / target, symlinks=True)
                else:
                    _link_packages(source, bench.root / target, cached, bench.root / top)

    async def relock(self, bench: TestEnvironment, folder: str, lockfile: str) -> None:
        manager = _MANAGERS[lockfile]
        command = [manager, *_INSTALL[manager], "--ignore-scripts", *filter(None, [_RELOCK.get(manager)])]
        if manager == "yarn" and "\n__metadata:" in bench.tree.text(join(folder, lockfile)):  # Yarn 2 and later.
            command = ["yarn", "install", "--mode=update-lockfile"]
        await bench.must(command, bench.root / folder, bench.sandbox.for_installing().allowing(env=_YARN_SETTINGS))

    def observe(self, bench: TestEnvironment, selection: Selection, reports: Path) -> dict[str, str]:
        # Node wants a destination for every reporter, the project's own included.
        own = len(re.findall(r"--test-reporter[= ]", bench.recipes))
        lacking = max(0, own - bench.recipes.count("--test-reporter-destination"))
        reporters = [(DATA / "node/builtin.cjs").as_uri(), *([] if own else ["spec"])]
        options = [f"--require {json.dumps(str(DATA / 'node/preload.cjs'))}"]
        options += [f"--test-reporter={each}" for each in reporters]
        options += ["--test-reporter-destination=stdout"] * (len(reporters) + lacking)
        # Turborepo would withhold the observers' variables, or replay a log in place of a run.
        variables = {"NODE_OPTIONS": " ".join(options), "TURBO_ENV_MODE": "loose", "TURBO_FORCE": "true"}
        if "NODE_OPTIONS" in bench.recipes and os.name != "nt":  # A script that sets it would drop the observers.
            variables |= intercept(bench, reports, "node", _KEEP_OBSERVERS.format(shlex.quote(" ".join(options))))
        if re.search(r"\bbun test\b", bench.recipes):
            variables["BUN_OPTIONS"] = f'--reporter=junit "--reporter-outfile={reports.as_posix()}/bun.xml"'
            if os.name != "nt":  # A second `bun test` would write over the report of the first.
                variables |= intercept(bench, reports, "bun", _OWN_BUN_REPORT)
        return variables

    def results(self, bench: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        files = sorted(reports.glob("bun*.xml"), key=os.path.getmtime)
        tests = [_from_bun(test) for file in files for test in read_junit(file, bench.root, bench.tree, folder)]
        return tests if files else None

    def mixes_tests_in(self, path: str) -> bool:
        return bool(re.search(r"(^|/)(package\.json|vite\.config\.\w+)$", path))

    def with_tests_of(self, path: str, old: str, new: str) -> str:
        if not path.endswith(".json"):
            was, now = (_vitest_settings(text) for text in (old, new))
            return new.replace(now, was or "test: {}") if now else old if was else new
        try:
            before, after = parse_json(old), parse_json(new)
            scripts = dig(before, "scripts")
            checks = "\n".join(
                _recipe(scripts, name) for kind in _SCRIPTS if kind != "build" for name in _SCRIPTS[kind]
            )
            merged = {key: value for key, value in after.items() if key not in _RUNNER_KEYS}
            merged |= {key: before[key] for key in _RUNNER_KEYS if key in before}
        except (ValueError, AttributeError, TypeError):
            return new
        own = {
            name: script
            for name, script in dig(after, "scripts").items()
            if name in scripts or not re.match("pre|post", name)
        }
        own |= {
            name: script
            for name, script in scripts.items()
            if str(script) in checks.split("\n") and "build" not in name
        }
        merged |= {"scripts": own} if own else {}
        return new if merged == after else json.dumps(merged, indent=2) + "\n"


def _from_bun(test: TestResult) -> TestResult:
    if test.id.endswith("::(unhandled error)"):
        return test.model_copy(update={"id": test.file, "outcome": "error"})
    reworded_crash = re.search(r"not\.toThrow|Received promise that rejected", test.message)
    return test.model_copy(update={"asserted": test.asserted and not reworded_crash})


def _vitest_settings(text: str) -> str:
    found = SgRoot(text, "typescript").root().find(kind="pair", regex=r"^test\s*:\s*\{")
    return found.text() if found else ""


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
    return named if named in _INSTALL else "pnpm" if join(top, "pnpm-workspace.yaml") in tree else "npm"


def _installer_files(tree: Tree, top: str, extra: Sequence[str]) -> dict[str, str]:
    """All that an install depends on: manifests without the project's own scripts, and the blob ids of the rest."""
    root = tree.json(join(top, "package.json"))
    has_members = _is_workspace(tree, top) or bool(re.search(r'"(file|link):', json.dumps(root)))
    files = {"package.json": ""}
    for path in tree.under(top):
        name = posixpath.relpath(path, top) if top != "." else path
        if name in _MANAGERS or _INSTALLER_FILES.fullmatch(name):
            files[name] = tree.files[path]
        elif has_members and name.endswith("/package.json") and not is_test_file(name) and "node_modules/" not in name:
            files[name] = ""
    for name in [name for name in files if name.endswith("package.json")]:
        manifest = {key: value for key, value in tree.json(join(top, name)).items() if key in _FOR_INSTALLER}
        if any(not isinstance(manifest.get(key, {}), dict) for key in _DEPENDENCIES):
            raise BadManifest(join(top, name), "its dependencies must be names with versions")
        for request in extra if name == "package.json" else ():
            package, version = re.findall(r"(@?[^@<>=~ ]+)@?(.*)", request)[0]
            if not any(package in manifest.get(key, {}) for key in _DEPENDENCIES):
                manifest["devDependencies"] = {**manifest.get("devDependencies", {}), package: version or "*"}
        if not has_members:  # So that a release, or a project with the same needs, finds the cache.
            manifest = {key: value for key, value in manifest.items() if key not in _IDENTITY}
        if "patch-package" in str(dig(tree.json(join(top, name)), "scripts").get("postinstall")):
            manifest["scripts"] = {"postinstall": "patch-package"}  # It edits the packages, so it cannot wait.
        files[name] = json.dumps(manifest, sort_keys=True)
    return files


def _link_packages(source: Path, target: Path, cached: Path, checkout: Path) -> None:
    """A real folder of links, since tools write their caches there. The workspace's own packages are the tree's."""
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
