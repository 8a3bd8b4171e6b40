"""Cargo's dependencies: vendored into the cache, and built offline in each environment."""

import os
import re
import shutil
from pathlib import Path

from gauntlet.checks.environment import TestEnvironment, program_identity
from gauntlet.core.repo.tree import join
from gauntlet.core.sandbox.policy import Sandbox


async def prepare(environment: TestEnvironment, folder: str) -> None:
    """Vendor the project's crates into the cache, and point Cargo at them and at a build folder of its own."""
    tree = environment.tree
    lockfile = environment.root / folder / "Cargo.lock"
    environment.which("cargo")

    async def install(cached: Path, sandbox: Sandbox) -> str:
        if join(folder, "Cargo.toml") in tree:
            committed = lockfile.read_bytes() if lockfile.is_file() else None
            vendoring = ["cargo", "vendor", "--respect-source-config", str(cached / "crates")]
            printed = await environment.run_setup_step(vendoring, environment.root / folder, sandbox)
            # It ends with the settings that replace each registry and repository with the folder.
            (cached / "config.toml").write_text("".join(re.findall(r"(?ms)^\[source\..*", printed)), "utf-8")
            if committed is not None:
                lockfile.write_bytes(committed)
            elif lockfile.is_file():
                shutil.move(lockfile, cached)
        return await environment.run_setup_step(["cargo", "--version"], environment.root / folder, sandbox)

    # From the whole tree, since a workspace or a path dependency can be anywhere in it.
    manifests = tree.texts(path for path in tree.files if Path(path).name in ("Cargo.toml", "Cargo.lock"))
    needs = [re.sub(r"(?ms)^\[package\].*?(?=^\[|\Z)", "", text) for text in manifests.values()]
    cached = await environment.dependencies(
        "cargo", (folder, needs, program_identity("cargo", environment.sandbox)), install
    )
    # Cargo finds what changed by the files' times, so a build folder must stay with one worktree.
    home = environment.scratch / "cargo"
    builds = environment.compiler_cache / f"cargo-{environment.root.parent.name}"
    home.mkdir(exist_ok=True)
    builds.mkdir(exist_ok=True)
    if (cached / "config.toml").is_file():
        shutil.copy(cached / "config.toml", home)
    if (cached / "Cargo.lock").is_file() and not os.path.lexists(lockfile):
        shutil.copy(cached / "Cargo.lock", lockfile)  # Without one, Cargo refuses a vendored git dependency.
    variables = {"CARGO_HOME": str(home), "CARGO_TARGET_DIR": str(builds), "CARGO_NET_OFFLINE": "true"}
    environment.sandbox = environment.sandbox.allowing(writable=[home, builds], env=variables)


async def relock(environment: TestEnvironment, folder: str) -> None:
    sandbox = environment.sandbox.for_installing()
    await environment.run_setup_step(["cargo", "update", "--workspace"], environment.root / folder, sandbox)
