"""Static analyzers, run in the sandbox with no network. What they find is a lead for a model, never a verdict."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gauntlet.checks.cache import cancel_on_error
from gauntlet.checks.environment import uv_program
from gauntlet.checks.scanners.analyzer_catalog import CATALOG, SEMGREP_RULES, Analyzer
from gauntlet.core import cache
from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.records.answers import Finding, Severity
from gauntlet.core.records.base import Record
from gauntlet.core.repo.worktrees import Worktree
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.status import GauntletError
from gauntlet.core.text import digest, one_line

ANALYZERS = tuple(CATALOG)
MAX_FINDINGS = 50
TIMEOUT_SECONDS = 300
_SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
_PROGRAMS = "Scripts" if os.name == "nt" else "bin"


class Analysis(Record):
    analyzer: str
    findings: list[Finding] = []
    """The most serious first, with paths from the repository's root."""
    omitted: int = 0
    problem: str = ""
    """Why it could not run."""


async def analyze(names: Sequence[str], worktree: Worktree, sandbox: Sandbox) -> list[Analysis]:
    """Run those of the analyzers that apply to the project. `sandbox` has the project's dependencies in reach."""
    subfolder = worktree.store.checkout.subfolder
    files = set(await asyncio.to_thread(worktree.git.fields, "ls-files", "-z", "--", f":(literal){subfolder}"))
    slots = asyncio.Semaphore(os.cpu_count() or 1)

    async def run(name: str) -> Analysis:
        async with slots:
            try:
                return await _run(name, worktree, files, sandbox)
            except MachineFault:
                raise
            except GauntletError as error:
                return Analysis(analyzer=name, problem=str(error))

    applicable = [name for name in dict.fromkeys(names) if any(file.endswith(CATALOG[name].needs) for file in files)]
    return await cancel_on_error(map(run, applicable))


async def _run(name: str, worktree: Worktree, files: Collection[str], sandbox: Sandbox) -> Analysis:
    analyzer, project = CATALOG[name], worktree.path / worktree.store.checkout.subfolder
    program, needed = await _locate(analyzer, project, sandbox)
    python = shutil.which("python", path=sandbox.env["PATH"]) or os.path.realpath(sys.executable)
    subjects = [Path(os.path.relpath(worktree.path / file, project)) for file in files if file.endswith(analyzer.needs)]
    output: list[str] = []
    ended, deadline = [], time.monotonic() + TIMEOUT_SECONDS
    with tempfile.TemporaryDirectory(prefix="gauntlet-analyzer-") as scratch:
        readable = (*sandbox.readable, *sandbox.writable, *worktree.readable, worktree.path, SEMGREP_RULES, *needed)
        confined = replace(sandbox, readable=readable, writable=(Path(scratch),), network=False, ports=()).allowing(
            # Without the first, pyright's launcher asks the network for a newer version.
            env={"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1", "MYPYPATH": "src", "PYTHONUTF8": "1", "NO_COLOR": "1"}
        )
        options = [word.replace("{scratch}", scratch).replace("{python}", python) for word in analyzer.command[1:]]
        for more in analyzer.runs(project, sorted(subjects)):
            command, left = [program, *options, *more], deadline - time.monotonic()
            ended.append(await confined.run(command, cwd=project, timeout=left, on_line=output.append))
            if ended[-1].exit_code is None:
                raise GauntletError(f"It did not finish in {TIMEOUT_SECONDS} seconds.")
            if ended[-1].over_cap:
                raise GauntletError(f"It used {ended[-1].over_cap}.")
    lines = dict.fromkeys(analyzer.as_lines(output))
    matches = [match for line in lines if (match := re.match(analyzer.pattern, line[:2000]))]
    for done in ended:
        if done.exit_code and not (matches and done.exit_code in analyzer.found):  # A crash can have the same code.
            said = " ".join(output[:2] + done.output.splitlines()[-4:])
            raise GauntletError(f"It exited with {done.exit_code}: {one_line(said, 400)}")
    # The files that git does not list are installed dependencies.
    findings = [each for each in _read(matches, project, worktree.path) if each.file in files]
    kept = sorted(findings, key=lambda each: _SEVERITIES.index(each.severity))[:MAX_FINDINGS]
    return Analysis(analyzer=name, findings=kept, omitted=len(findings) - len(kept))


def _read(matches: list[re.Match[str]], project: Path, root: Path) -> Iterator[Finding]:
    for match in matches:
        yield Finding(
            title=one_line(match["message"]),
            severity=next((each for each in _SEVERITIES if match.groupdict().get(each)), _SEVERITIES[-1]),
            file=Path(os.path.relpath(project / match["file"], root)).as_posix(),
            line=int(match["line"]),
        )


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
