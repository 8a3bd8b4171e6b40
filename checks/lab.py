"""Running a project's commands on a tree: in a sandbox, a few at a time, and once each."""

import asyncio
import contextlib
import json
import os
import re
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import ParseError

from ..core.evidence import CommandRun, TestResult
from ..core.files import remove
from ..core.record import Record
from ..core.sandbox import Sandbox
from ..core.settings import VerifySettings
from ..core.status import GauntletError
from ..core.text import digest
from ..core.worktrees import Worktree, Worktrees
from .bench import DATA, Bench, SetupFailed, identity
from .ecosystems.base import Kind, Selection
from .memo import Memo, recall, remember
from .projects import Project
from .reports import plain, read_junit, read_observed, tidy
from .tree import Tree, join

EVERYTHING = Selection()
_LINTERS = ("ruff", "flake8", "black", "isort", "pylint", "mypy", "golangci-lint", "staticcheck")
_NOT_BUILT = re.compile(
    r"Cannot find (module|package)|ERR_MODULE_NOT_FOUND|Failed to resolve|ENOENT|No such file|not found"
)


class Outcome(Record):
    """What some of a project's commands did. After a failed setup, that is the only command."""

    commands: list[CommandRun] = []
    tests: list[TestResult] = []
    observed: bool = False
    """A runner was seen to start, so `tests` is all that it ran."""
    built: bool = False
    """The tests need the build command to have run."""
    tools: dict[str, str] = {}

    @property
    def last(self) -> CommandRun:
        return self.commands[-1]

    @property
    def lasting(self) -> bool:
        """Whether it may be kept. Any failure might be the machine's fault, and not the tree's."""
        return all(run.exit_code == 0 for run in self.commands) and not any(t.failing or t.flaky for t in self.tests)

    @property
    def cut_short(self) -> bool:
        """By a time-out or a failed setup, either of which may not happen again."""
        return any(run.exit_code is None or run.kind == "setup" for run in self.commands)


Kept = TypeVar("Kept", bound=Record)
Trial = Callable[[Mapping[str, str], Selection], Awaitable[Outcome]]


class Lab:
    def __init__(
        self, worktrees: Worktrees, settings: VerifySettings, sandbox: Sandbox, show: Callable[[str], None]
    ) -> None:
        self.worktrees, self.settings, self.sandbox, self.show = worktrees, settings, sandbox, show
        if settings.junit_file and (Path(settings.junit_file).anchor or ".." in Path(settings.junit_file).parts):
            raise GauntletError(
                f"verify.junit_file is {settings.junit_file}, which is outside the project.",
                "Give a path from the project's folder, such as reports/junit.xml.",
            )
        self._reaches_out = sandbox.network or bool(sandbox.ports)
        # With no network of its own, one run could take another's port or database.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._slots = asyncio.Semaphore(cores if sandbox.enabled and not self._reaches_out else 1)
        self._memo = Memo()
        self._measured: dict[object, float] = {}

    async def suite(self, tree: Tree, project: Project, selection: Selection = EVERYTHING) -> Outcome:
        """Run the tests. Those that fail run again, to tell the flaky from the broken."""

        async def work() -> Outcome:
            self.show(f"Running {project.commands['test'].text}" + f" in {project.folder}" * (project.folder != "."))
            return await self.fresh(tree, project, selection, again=True)

        outcome = await self.once(
            ("suite", tree.id, project.key, project.commands["test"].text, selection), Outcome, work
        )
        if selection == EVERYTHING and outcome.last.kind == "test" and outcome.last.exit_code == 0:
            self._measured[project.key] = max(outcome.last.seconds, self._measured.get(project.key, 0))
        return outcome

    async def fresh(self, tree: Tree, project: Project, selection: Selection, again: bool = False) -> Outcome:
        limit = self.settings.timeout_seconds
        if project.key in self._measured:
            limit = 10 * self._measured[project.key] + min(limit, 120)
        try:
            async with self._slots, self.open(tree, project) as bench:
                # A build that is committed would otherwise be tested in place of its sources.
                built = "build" in project.commands and bool(tree.under(join(project.folder, "dist")))
                outcome = await self._test(bench, project, selection, limit, built)
                if not built and "build" in project.commands and _lacks_build(outcome):
                    outcome = await self._test(bench, project, selection, limit, built=True)
                failed = [test for test in outcome.tests if test.failing and test.id != test.file]
                if again and failed and outcome.last.exit_code is not None:
                    second = await self._test(bench, project, Selection.of(failed), limit, built=False)
                    outcome = _with_flaky(outcome, second)
                return outcome
        except SetupFailed as failure:
            return Outcome(commands=[failure.run.model_copy(update={"project": project.folder})])

    async def checks(self, tree: Tree, project: Project) -> Outcome:
        """Lint, build and typecheck, in the order in which each leaves what the next one needs."""
        order: tuple[Kind, ...] = ("lint", "build", "typecheck")
        kinds = [kind for kind in order if kind in project.commands]

        async def work() -> Outcome:
            try:
                async with self._slots, self.open(tree, project) as bench:
                    runs = []
                    for kind in kinds:
                        self.show(f"Running {project.commands[kind].text}")
                        runs.append(await self._run(bench, project, kind, bench.sandbox, self.settings.timeout_seconds))
                    return Outcome(commands=runs, tools=bench.tools)
            except SetupFailed as failure:
                return Outcome(commands=[failure.run.model_copy(update={"project": project.folder})])

        texts = [project.commands[kind].text for kind in kinds]
        return await self.once(("checks", tree.id, project.key, texts), Outcome, work) if kinds else Outcome()

    @contextlib.asynccontextmanager
    async def trials(self, tree: Tree, project: Project, suite: Outcome) -> AsyncIterator[Trial]:
        """A way to run the tests on edited copies of the tree, without setting one up each time."""
        idle: list[Bench] = []
        limit = 4 * suite.last.seconds + 15

        async def trial(edits: Mapping[str, str], selection: Selection) -> Outcome:
            async with self._slots:
                try:
                    if idle:
                        await asyncio.to_thread((bench := idle.pop()).reset)
                    else:
                        bench = await benches.enter_async_context(self.open(tree, project))
                        await asyncio.to_thread(bench.mark)
                    bench.write(edits)
                    if self.settings.setup_command:
                        await bench.must(self.settings.setup_command, self._top(bench), bench.sandbox.for_installing())
                except SetupFailed as failure:
                    return Outcome(commands=[failure.run])
                outcome = await self._test(bench, project, selection, limit, suite.built, probing=True)
                idle.append(bench)
                return outcome

        async with contextlib.AsyncExitStack() as benches:
            yield trial

    @contextlib.asynccontextmanager
    async def open(self, tree: Tree, project: Project) -> AsyncIterator[Bench]:
        async with self.worktrees.open(tree.commit, for_tests=True) as worktree:
            bench = self.bench(tree, worktree, project.recipes, "judge")
            for ecosystem, folder in project.parts:
                await ecosystem.prepare(bench, folder, ())
            if self.settings.setup_command:
                await bench.must(self.settings.setup_command, self._top(bench), bench.sandbox.for_installing())
            yield bench

    def bench(self, tree: Tree, worktree: Worktree, recipes: str, user: str) -> Bench:
        scratch, kept = worktree.path.with_name(".bench"), self.worktrees.folder / f"kept-{user}"
        remove(scratch)
        scratch.mkdir()
        kept.mkdir(exist_ok=True)
        sandbox = self.sandbox.allowing(writable=[worktree.path], readable=[*worktree.readable, DATA])
        return Bench(tree, worktree, sandbox, scratch, kept, recipes, self.show)

    def _top(self, bench: Bench) -> Path:
        return bench.root / self.worktrees.store.checkout.subfolder

    async def _test(
        self, bench: Bench, project: Project, selection: Selection, limit: float, built: bool, probing: bool = False
    ) -> Outcome:
        if built:
            build = await self._run(bench, project, "build", bench.sandbox, self.settings.timeout_seconds)
            if build.exit_code != 0:
                return Outcome(commands=[build.model_copy(update={"kind": "setup"})])
        reports = bench.scratch / uuid.uuid4().hex[:8]
        reports.mkdir()
        request = {"root": str(bench.root.resolve()), "probing": probing, **asdict(selection)}
        (reports / "request.json").write_text(json.dumps(request), "utf-8")
        variables = {"GAUNTLET_OBSERVE": str(reports)}
        for ecosystem, _ in project.parts:
            variables |= ecosystem.observe(bench, selection, reports)
        path = [self._idle_linters] if probing and os.name != "nt" else []
        sandbox = bench.sandbox.allowing(writable=[reports], env=variables, path=path)
        for stale in self._junit_files(bench):
            stale.unlink()  # A report that was committed, or left by the last run, is no evidence.
        run = await self._run(bench, project, "test", sandbox, limit)
        try:
            found = await asyncio.to_thread(self._results, bench, project, run.output, reports)
        except (ParseError, LookupError) as error:
            found, said = None, f"{run.output}\n{self.settings.junit_file} is not valid XML: {error}"
            run = run.model_copy(update={"output": said})
        run = run.model_copy(update={"output": run.output[-20_000:]})
        return Outcome(commands=[run], tests=found or [], observed=found is not None, built=built, tools=bench.tools)

    def _results(self, bench: Bench, project: Project, output: str, reports: Path) -> list[TestResult] | None:
        found = [read_observed(reports)]
        found += [ecosystem.results(bench, folder, output, reports) for ecosystem, folder in project.parts]
        observed = {test.file for each in found for test in each or []}
        for file in self._junit_files(bench):
            reported = read_junit(file, bench.root, bench.tree, project.folder)
            found.append([test for test in reported if test.file not in observed])
        if all(each is None for each in found):
            return None
        return tidy((test for each in found for test in each or []), bench.root)

    def _junit_files(self, bench: Bench) -> list[Path]:
        files = self._top(bench).glob(self.settings.junit_file) if self.settings.junit_file else []
        return sorted(file for file in files if file.is_file() and file.resolve().is_relative_to(bench.root.resolve()))

    async def _run(self, bench: Bench, project: Project, kind: Kind, sandbox: Sandbox, limit: float) -> CommandRun:
        command = project.commands[kind]
        whole = kind != "test" or any(ecosystem.reads_output for ecosystem, _ in project.parts)
        done = await sandbox.run(
            command.text, cwd=bench.root / project.folder, timeout=limit, max_output=10_000_000 if whole else 100_000
        )
        return CommandRun(
            kind=kind,
            project=project.folder,
            command=command.text,
            source=command.source,
            exit_code=done.exit_code,
            seconds=done.seconds,
            output=plain(done.output, bench.root),
        )

    @cached_property
    def _idle_linters(self) -> Path:
        """A test command that lints first would reject a probe's edit before any test saw it."""
        folder = self.worktrees.folder / f"idle-linters-{uuid.uuid4().hex[:8]}"
        folder.mkdir()
        for name in _LINTERS:
            (folder / name).write_text("#!/bin/sh\n", "utf-8")
            (folder / name).chmod(0o755)
        return folder

    async def once(self, about: object, kind: type[Kept], work: Callable[[], Awaitable[Kept]]) -> Kept:
        """Do the work once for this verifier, and not at all if an earlier one left a `lasting` result."""

        async def recalled_or_done() -> Kept:
            # What a service or the network answers is not in the key, so such results are never kept.
            key = "" if self._reaches_out else digest(about, await asyncio.to_thread(lambda: self._circumstances))
            if key and (known := recall(key, kind)):
                return known
            result = await work()
            if key and getattr(result, "lasting", False):
                remember(key, result)
            return result

        result = await self._memo.once(digest(about), recalled_or_done)
        if getattr(result, "cut_short", False):
            self._memo.forget(digest(about))
        return result

    @cached_property
    def _circumstances(self) -> str:
        """All that a result depends on besides the tree."""
        sandbox, checks = self.sandbox, DATA.parent
        own_code = [file.read_bytes() for file in sorted(checks.rglob("*")) if file.suffix in (".py", ".cjs", ".mjs")]
        programs = [identity(name, sandbox) for name in ("python3", "node", "bun", "go", "cargo", "make")]
        outside = [_stamp(path) for path in self.worktrees.carried]
        confinement = sandbox.enabled, sorted(sandbox.env.items()), sandbox.readable, sandbox.writable
        return digest(own_code, programs, outside, confinement, self.settings.model_dump_json())


def _stamp(path: Path) -> Sequence[object]:
    files = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _lacks_build(outcome: Outcome) -> bool:
    said = [outcome.last.output, *(test.message for test in outcome.tests if test.failing)]
    return bool(outcome.last.exit_code) and any(_NOT_BUILT.search(text) for text in said)


def _with_flaky(first: Outcome, second: Outcome) -> Outcome:
    passed = {test.id for test in second.tests if test.outcome == "passed"}
    flaky = {"outcome": "passed", "flaky": True}
    tests = [test.model_copy(update=flaky) if test.failing and test.id in passed else test for test in first.tests]
    return first.model_copy(update={"tests": tests})
