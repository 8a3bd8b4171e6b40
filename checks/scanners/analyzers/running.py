"""Running analyzers on a worktree, and reading their findings."""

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
from gauntlet.checks.scanners.analyzers.catalog import CATALOG, SEMGREP_RULES
from gauntlet.checks.scanners.analyzers.programs import TIMEOUT_SECONDS, _locate
from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.records.answers import Finding, Severity
from gauntlet.core.records.base import Record
from gauntlet.core.repo.worktrees import Worktree
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line

MAX_FINDINGS = 50
_SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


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
