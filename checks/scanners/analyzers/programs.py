"""Finding an analyzer's program: the project's own, one on PATH, or one that Gauntlet installs."""

import os
import re
import shutil
import sys
from pathlib import Path

from gauntlet.checks.environment import uv_program
from gauntlet.checks.scanners.analyzers.catalog import CATALOG, Analyzer
from gauntlet.core import cache
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.status import GauntletError
from gauntlet.core.text import digest, one_line

TIMEOUT_SECONDS = 300
_PROGRAMS = "Scripts" if os.name == "nt" else "bin"


async def _locate(analyzer: Analyzer, project: Path, sandbox: Sandbox) -> tuple[str, list[Path]]:
    """The program, and the folders that it must be able to read."""
    # Only the project's own mypy can import the plugins that its settings name.
    own = sandbox.env.get("VIRTUAL_ENV") and shutil.which("mypy", path=Path(sandbox.env["VIRTUAL_ENV"], _PROGRAMS))
    if own and analyzer is CATALOG["mypy"]:
        return own, []
    if analyzer.package:
        folder = await _provide(analyzer.package, sandbox)
        return str(folder / _PROGRAMS / analyzer.command[0]), [folder, Path(sys.base_prefix)]
    search = os.pathsep.join([str(project / "node_modules/.bin"), sandbox.env["PATH"]])
    if not analyzer.command or not (program := shutil.which(analyzer.command[0], path=search)):
        raise GauntletError(analyzer.remedy)
    # pipx and uv put a link on PATH to a program that lives in an environment of its own.
    return program, [each for each in Path(program).resolve().parents[:2] if (each / "pyvenv.cfg").exists()]


def _newest_python(sandbox: Sandbox) -> str:
    """The project's or Gauntlet's. Analyzers need a recent one, and cannot parse syntax that is newer than theirs."""
    if venv := sandbox.env.get("VIRTUAL_ENV"):
        minor = re.findall(r"version_info = 3\.(\d+)", Path(venv, "pyvenv.cfg").read_text("utf-8"))
        if minor and int(minor[0]) > sys.version_info.minor and os.name != "nt":
            return os.path.realpath(Path(venv, "bin/python"))
    return os.path.realpath(sys.executable)


async def _provide(package: str, sandbox: Sandbox) -> Path:
    """An environment in Gauntlet's cache that holds the package, made on first use."""
    from filelock import AsyncFileLock

    python, uv = _newest_python(sandbox), uv_program()
    entry = f"analyzers/{digest(package, python)}"
    folder = cache.use(entry)
    environment, ready = folder / "environment", folder / "ready"
    folder.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(folder.with_suffix(".lock")):
        if ready.exists():
            return environment
        cache.use(entry, writing=True)
        installer = sandbox.for_installing().allowing(writable=[folder], readable=[Path(uv), Path(sys.base_prefix)])
        for step in (
            ("venv", "--clear", "--python", python, str(environment)),
            ("pip", "install", "--only-binary=:all:", "--python", str(environment), package),
        ):
            done = await installer.run([uv, "--quiet", "--no-cache", *step], cwd=folder, timeout=TIMEOUT_SECONDS)
            if done.exit_code != 0:
                raise GauntletError(
                    f"{package} could not be installed: {one_line(done.output, 400) or 'it timed out.'}",
                    "Its first use needs your package index.",
                )
        ready.touch()
    return environment
