"""Go's dependencies: downloaded and compiled into the cache, and used offline in each environment."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from gauntlet.checks.environment import INSTALL_SECONDS, TestEnvironment, program_identity
from gauntlet.core.repo.path_kinds import is_aside, is_test_file
from gauntlet.core.repo.tree import folder_of, join
from gauntlet.core.sandbox.policy import Sandbox


async def prepare(environment: TestEnvironment, folder: str) -> None:
    """Download and compile the modules' dependencies into the cache, and point Go at them."""
    environment.which("go")
    tree = environment.tree
    top = environment.tree.store.checkout.subfolder
    # One command can test several modules, and Go takes a single folder of downloads.
    tested = [folder_of(path) for path in tree.under(top) if Path(path).name == "go.mod"]
    tested = [module for module in tested if not is_aside(f"{module}/") and not is_test_file(f"{module}/")]
    tested = [module for module in tested if any(path.endswith("_test.go") for path in tree.under(module))]
    modules = sorted(module for module in {folder, *tested} if join(module, "go.mod") in tree)
    vendored = [module for module in modules if join(module, "vendor/modules.txt") in tree]

    async def install(cached: Path, sandbox: Sandbox) -> str:
        folders = {"GOMODCACHE": str(cached / "modules"), "GOCACHE": str(cached / "builds")}
        sandbox = sandbox.allowing(env=folders | {"GOFLAGS": "-modcacherw"})
        (cached / "builds").mkdir()
        for module in modules:
            if module not in vendored:
                await environment.run_setup_step(["go", "mod", "download"], environment.root / module, sandbox)
            # Compiles what tests import, and runs none. The standard package serves if the project's are broken.
            warming = ["go", "test", "-exec=true", "./...", "unicode/utf16"]
            await sandbox.run(warming, cwd=environment.root / module, timeout=INSTALL_SECONDS)
        return await environment.run_setup_step(["go", "env", "GOVERSION"], environment.root / folder, sandbox)

    # From the whole tree, since `replace` and go.work lead anywhere in it.
    manifests = tree.texts(path for path in tree.files if Path(path).name in ("go.mod", "go.work"))
    needs = re.findall(r"(?m)^.*\S v\d.*|^(?:go|toolchain) .*", "\n".join(manifests.values()))
    key = needs, modules, vendored, program_identity("go", environment.sandbox)
    cached = await environment.dependencies("go", key, install)
    # The compiler must write to its cache, so tests get one of their own that only links to the shared entries.
    builds = environment.compiler_cache / cached.name
    await asyncio.to_thread(_link_entries, cached / "builds", builds)
    variables = {"GOMODCACHE": str(cached / "modules"), "GOCACHE": str(builds), "GOPROXY": "off"}
    environment.sandbox = environment.sandbox.allowing(writable=[builds], env=variables)


async def relock(environment: TestEnvironment, folder: str) -> None:
    sandbox = environment.sandbox.for_installing().allowing(env={"GOFLAGS": "-mod=mod -modcacherw"})
    await environment.run_setup_step(["go", "list", "-deps", "-test", "./..."], environment.root / folder, sandbox)


def _link_entries(source: Path, target: Path) -> None:
    """Make `target` a folder of links to the files in `source`, unless it is there already."""
    if not target.exists():
        draft = target.with_name(f"{target.name}-{os.urandom(4).hex()}")
        link = shutil.copyfile if os.name == "nt" else os.symlink
        shutil.copytree(source, draft, ignore=shutil.ignore_patterns("*.txt"), copy_function=link)
        try:
            draft.rename(target)
        except OSError:
            shutil.rmtree(draft)  # Another environment was first.
