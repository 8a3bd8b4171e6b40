"""Node and TypeScript: npm, yarn, pnpm and bun, with node:test, Jest, Vitest, Mocha, AVA, tape and bun's runner."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ast_grep_py import SgRoot

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem, Selection, intercept
from gauntlet.checks.ecosystems.installs import node as installs
from gauntlet.checks.ecosystems.node_manifests import (
    DEPENDENCY_KEYS,
    MANAGER_BY_LOCKFILE,
    is_workspace,
    package_manager,
    script_recipe,
)
from gauntlet.checks.ecosystems.readers.bun import read_results
from gauntlet.checks.environment import DATA, TestEnvironment
from gauntlet.core.documents import parse_json
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.path_kinds import is_test_file
from gauntlet.core.repo.tree import Tree, dig, join

_SCRIPTS: dict[CommandKind, tuple[str, ...]] = {
    "test": ("test",),
    "build": ("build",),
    "lint": ("lint",),
    "typecheck": ("typecheck", "type-check", "check-types"),
}
_RUNNER_KEYS = ("jest", "mocha", "vitest", "ava")
_KEEP_OBSERVERS = 'case $NODE_OPTIONS in *preload.cjs*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS "{};; esac'
_OWN_BUN_REPORT = """if [ "$1" = test ] && [ -n "$BUN_OPTIONS" ]; then unset BUN_OPTIONS
set -- "$@" --reporter=junit --reporter-outfile="$GAUNTLET_OBSERVE/bun-$$.xml"; fi"""


class Node(Ecosystem):
    name = "node"
    manifests = ("package.json",)
    lockfiles = tuple(MANAGER_BY_LOCKFILE)
    suffixes = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
    programs = ("node", "npm", "npx", "yarn", "pnpm", "bun", "jest", "vitest", "mocha")
    registry = "npm"

    def commands(self, tree: Tree, folder: str) -> dict[CommandKind, Command]:
        path, manager = join(folder, "package.json"), package_manager(tree, folder)
        scripts = {name: str(script) for name, script in dig(tree.json(path), "scripts").items()}
        if "no test specified" in scripts.get("test", ""):
            del scripts["test"]  # What `npm init` writes.
        commands = {}
        for kind, names in _SCRIPTS.items():
            if name := next((each for each in names if scripts.get(each)), None):
                text = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
                commands[kind] = Command(text, path, script_recipe(scripts, name))
        if "test" not in commands:
            tests = tree.texts(
                path for path in tree.under(folder) if path.endswith(self.suffixes) and is_test_file(path)
            )
            for module, text in (("node:test", "node --test"), ("bun:test", "bun test")):
                if source := next((path for path, code in tests.items() if module in code), None):
                    commands["test"] = Command(text, source)
        return commands

    def includes(self, tree: Tree, folder: str, nested: str) -> bool:
        if join(nested, "package.json") in tree and not {*DEPENDENCY_KEYS, "scripts"} & set(
            tree.json(join(nested, "package.json"))
        ):
            return True  # It only sets the module type.
        return is_workspace(tree, folder) and "test" in dig(tree.json(join(folder, "package.json")), "scripts")

    async def prepare(self, environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        await installs.prepare(environment, folder, extra)

    async def relock(self, environment: TestEnvironment, folder: str, lockfile: str) -> None:
        await installs.relock(environment, folder, lockfile)

    def observe(self, environment: TestEnvironment, selection: Selection, reports: Path) -> dict[str, str]:
        # Node wants a destination for every reporter, the project's own included.
        own = len(re.findall(r"--test-reporter[= ]", environment.recipes))
        lacking = max(0, own - environment.recipes.count("--test-reporter-destination"))
        reporters = [(DATA / "node/builtin.cjs").as_uri(), *([] if own else ["spec"])]
        options = [f"--require {json.dumps(str(DATA / 'node/preload.cjs'))}"]
        options += [f"--test-reporter={each}" for each in reporters]
        options += ["--test-reporter-destination=stdout"] * (len(reporters) + lacking)
        # Turborepo would withhold the observers' variables, or replay a log in place of a run.
        variables = {"NODE_OPTIONS": " ".join(options), "TURBO_ENV_MODE": "loose", "TURBO_FORCE": "true"}
        if "NODE_OPTIONS" in environment.recipes and os.name != "nt":  # A script that sets it would drop the observers.
            variables |= intercept(environment, reports, "node", _KEEP_OBSERVERS.format(shlex.quote(" ".join(options))))
        if re.search(r"\bbun test\b", environment.recipes):
            variables["BUN_OPTIONS"] = f'--reporter=junit "--reporter-outfile={reports.as_posix()}/bun.xml"'
            if os.name != "nt":  # A second `bun test` would write over the report of the first.
                variables |= intercept(environment, reports, "bun", _OWN_BUN_REPORT)
        return variables

    def results(self, environment: TestEnvironment, folder: str, output: str, reports: Path) -> list[TestResult] | None:
        return read_results(environment, folder, output, reports)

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
                script_recipe(scripts, name) for kind in _SCRIPTS if kind != "build" for name in _SCRIPTS[kind]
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


def _vitest_settings(text: str) -> str:
    found = SgRoot(text, "typescript").root().find(kind="pair", regex=r"^test\s*:\s*\{")
    return found.text() if found else ""
