"""Go's dependencies: downloaded and compiled into the cache, and used offline in each environment."""

import asyncio
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.environment import INSTALL_SECONDS, TestEnvironment, identity
from gauntlet.core.repo.path_kinds import is_aside, is_test_file
from gauntlet.core.repo.tree import folder_of, join
from gauntlet.core.sandbox.policy import Sandbox


def _link_entries(source: Path, target: Path) -> None:
    if not target.exists():
        draft = target.with_name(f"{target.name}-{os.urandom(4).hex()}")
        link = shutil.copyfile if os.name == "nt" else os.symlink
        shutil.copytree(source, draft, ignore=shutil.ignore_patterns("*.txt"), copy_function=link)
        try:
            draft.rename(target)
        except OSError:
            shutil.rmtree(draft)  # Another bench was first.


async def prepare(bench: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
    bench.which("go")
    tree, top = bench.tree, bench.tree.store.checkout.subfolder
    # One command can test several modules, and Go takes a single folder of downloads.
    tested = [folder_of(path) for path in tree.under(top) if Path(path).name == "go.mod"]
    tested = [each for each in tested if not is_aside(f"{each}/") and not is_test_file(f"{each}/")]
    tested = [each for each in tested if any(path.endswith("_test.go") for path in tree.under(each))]
    modules = sorted(each for each in {folder, *tested} if join(each, "go.mod") in tree)
    vendored = [each for each in modules if join(each, "vendor/modules.txt") in tree]

    async def install(cached: Path, sandbox: Sandbox) -> str:
        folders = {"GOMODCACHE": str(cached / "modules"), "GOCACHE": str(cached / "builds")}
        sandbox = sandbox.allowing(env=folders | {"GOFLAGS": "-modcacherw"})
        (cached / "builds").mkdir()
        for module in modules:
            if module not in vendored:
                await bench.must(["go", "mod", "download"], bench.root / module, sandbox)
            # Compiles what tests import, and runs none. The standard package serves if the project's are broken.
            warming = ["go", "test", "-exec=true", "./...", "unicode/utf16"]
            await sandbox.run(warming, cwd=bench.root / module, timeout=INSTALL_SECONDS)
        return await bench.must(["go", "env", "GOVERSION"], bench.root / folder, sandbox)

    # From the whole tree, since `replace` and go.work lead anywhere in it.
    manifests = tree.texts(path for path in tree.files if Path(path).name in ("go.mod", "go.work"))
    needs = re.findall(r"(?m)^.*\S v\d.*|^(?:go|toolchain) .*", "\n".join(manifests.values()))
    key = needs, modules, vendored, identity("go", bench.sandbox)
    cached = await bench.dependencies("go", key, install)
    # The compiler must write to its cache, so tests get one of their own that only links to the shared entries.
    builds = bench.kept / cached.name
    await asyncio.to_thread(_link_entries, cached / "builds", builds)
    variables = {"GOMODCACHE": str(cached / "modules"), "GOCACHE": str(builds), "GOPROXY": "off"}
    bench.sandbox = bench.sandbox.allowing(writable=[builds], env=variables)


async def relock(bench: TestEnvironment, folder: str, lockfile: str) -> None:
    sandbox = bench.sandbox.for_installing().allowing(env={"GOFLAGS": "-mod=mod -modcacherw"})
    await bench.must(["go", "list", "-deps", "-test", "./..."], bench.root / folder, sandbox)
