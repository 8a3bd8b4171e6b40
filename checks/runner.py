"""Running a project's commands on a tree: in a sandbox, a few at a time, and once each."""

import asyncio
import contextlib
import json
import os
import re
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import ParseError

from gauntlet.checks.cache import Memo, recall, remember
from gauntlet.checks.ecosystems.base import CommandKind, Selection
from gauntlet.checks.environment import DATA, SetupFailed, TestEnvironment, ending_of, identity
from gauntlet.checks.mutation.caps import mutant_caps
from gauntlet.checks.projects import Project
from gauntlet.checks.results import plain, read_junit, read_observed, tidy
from gauntlet.checks.shims import shims
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.files import remove
from gauntlet.core.processes.caps import Resources, cores
from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import CommandRun, TestResult
from gauntlet.core.repo.tree import Tree, join
from gauntlet.core.repo.worktrees import Worktree, Worktrees
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import VerifySettings
from gauntlet.core.status import GauntletError
from gauntlet.core.text import digest

EVERYTHING = Selection()
_NOT_BUILT = re.compile(
    r"Cannot find (module|package)|ERR_MODULE_NOT_FOUND|Failed to resolve|ENOENT|No such file|not found"
)


Kept = TypeVar("Kept", bound=Record)
RunWithEdits = Callable[[Mapping[str, str], Selection], Awaitable[SuiteResult]]


class TestRunner:
    def __init__(
        self,
        worktrees: Worktrees,
        settings: VerifySettings,
        sandbox: Sandbox,
        show: Callable[[str], None],
        redact: Callable[[Any], Any],
    ) -> None:
        self.worktrees, self.settings, self.sandbox, self.show = worktrees, settings, sandbox, show
        self._redact = redact
        if settings.junit_file and not _is_pattern_inside(Path(settings.junit_file)):
            raise GauntletError(
                f"verify.junit_file is {settings.junit_file}, which is no file or pattern inside the project.",
                "Give one from the project's folder, such as reports/junit.xml or reports/**/*.xml.",
            )
        # Otherwise a result can rest on what is in no key, and one run could take another's port or database.
        self._sealed = sandbox.enabled and not (sandbox.network or sandbox.ports or sandbox.granted)
        self._slots = asyncio.Semaphore(cores() if self._sealed else 1)
        self._memo = Memo()
        self._measured: dict[object, float] = {}
        self._most_used: defaultdict[object, Resources] = defaultdict(Resources)

    async def suite(
        self, tree: Tree, project: Project, selection: Selection = EVERYTHING, edited: bool = False
    ) -> SuiteResult:
        """Run the tests, and tell the flaky from the broken. A tree that we `edited` need not pass its linters."""
        command = project.commands["test"].text

        async def work() -> SuiteResult:
            self.show(f"Running {command}{project.where}")
            return await self.fresh(tree, project, selection, again=True, edited=edited)

        outcome = await self.once(("suite", tree.id, project.key, command, selection, edited), SuiteResult, work)
        if selection == EVERYTHING and outcome.last.kind == "test" and outcome.last.exit_code == 0:
            self._measured[project.key] = max(outcome.last.seconds, self._measured.get(project.key, 0))
            self._most_used[project.key] = outcome.usage.most(self._most_used[project.key])
        return outcome

    async def fresh(
        self, tree: Tree, project: Project, selection: Selection, again: bool = False, edited: bool = False
    ) -> SuiteResult:
        limit = self.settings.timeout_seconds
        if project.key in self._measured:
            limit = 10 * self._measured[project.key] + limit / 5
        try:
            async with self._slots, self._open(tree, project) as environment:
                run = partial(self._test, environment, project, limit=limit, edited=edited)
                # A build that is committed would otherwise be tested in place of its sources.
                if "build" not in project.commands or tree.under(join(project.folder, "dist")):
                    outcome = await run(selection, built="build" in project.commands)
                else:
                    await asyncio.to_thread(environment.mark)
                    if _lacks_build(outcome := await run(selection)):
                        await asyncio.to_thread(environment.reset)
                        outcome = await run(selection, built=True)
                failed = [test for test in outcome.tests if test.failing and test.id != test.file]
                if not (again and failed) or outcome.cut_short:
                    return outcome
                passing = (await run(Selection.of(failed))).passed
                # To pass alone is not enough: only a whole run shows the order, and the command's later steps.
                if any(test.id in passing for test in failed):
                    return _with_flaky(outcome, await run(selection))
                return outcome
        except SetupFailed as failure:
            return _unprepared(failure, project)

    async def checks(self, tree: Tree, project: Project) -> SuiteResult:
        """Lint, build and typecheck, in the order in which each leaves what the next one needs."""
        order: tuple[CommandKind, ...] = ("lint", "build", "typecheck")
        kinds = [kind for kind in order if kind in project.commands]

        async def work() -> SuiteResult:
            try:
                async with self._slots, self._open(tree, project) as environment:
                    # The recipes that make echoes would be taken for errors.
                    sandbox, runs = environment.sandbox.allowing(env={"MAKEFLAGS": "s"}, path=shims(environment)), []
                    for kind in kinds:
                        self.show(f"Running {project.commands[kind].text}{project.where}")
                        run, _ = await _run(environment, project, kind, sandbox, self.settings.timeout_seconds)
                        runs.append(run)
                    return SuiteResult(commands=runs, tools=environment.tools)
            except SetupFailed as failure:
                return _unprepared(failure, project)

        texts = [project.commands[kind].text for kind in kinds]
        return await self.once(("checks", tree.id, project.key, texts), SuiteResult, work) if kinds else SuiteResult()

    @contextlib.asynccontextmanager
    async def edited_runs(self, tree: Tree, project: Project, suite: SuiteResult) -> AsyncIterator[RunWithEdits]:
        """A way to run the tests on edited copies of the tree, without setting one up each time."""
        idle: list[TestEnvironment] = []
        limit = 4 * suite.last.seconds + 15
        # An earlier run may have used more, if it compiled what this one found ready.
        unbroken = suite.usage.most(self._most_used[project.key])
        test_files = {test.file for test in suite.tests}

        async def run_with_edits(edits: Mapping[str, str], selection: Selection) -> SuiteResult:
            async with self._slots:
                try:
                    if idle:
                        await asyncio.to_thread((environment := idle.pop()).reset)
                    else:
                        environment = await environments.enter_async_context(self._open(tree, project))
                        await asyncio.to_thread(environment.mark)
                    environment.write(edits)
                    await self._set_up(environment)
                except SetupFailed as failure:
                    return _unprepared(failure, project)
                caps = mutant_caps(unbroken, {*test_files, *edits})
                outcome = await self._test(
                    environment, project, selection, limit, edited=True, built=suite.built, caps=caps
                )
                idle.append(environment)
                return outcome

        async with contextlib.AsyncExitStack() as environments:
            yield run_with_edits

    @contextlib.asynccontextmanager
    async def _open(self, tree: Tree, project: Project) -> AsyncIterator[TestEnvironment]:
        async with self.worktrees.open(tree.commit, for_tests=True) as worktree:
            environment = self.environment(tree, worktree, project.recipes, "judge")
            for ecosystem, folder in project.components:
                await ecosystem.prepare(environment, folder, ())
            await self._set_up(environment)
            yield environment

    async def _set_up(self, environment: TestEnvironment) -> None:
        if self.settings.setup_command:
            await environment.must(self.settings.setup_command, environment.top, environment.sandbox.for_installing())

    def environment(self, tree: Tree, worktree: Worktree, recipes: str, user: str) -> TestEnvironment:
        scratch, kept = worktree.path.with_name(".bench"), self.worktrees.folder / f"kept-{user}"
        remove(scratch)
        scratch.mkdir()
        kept.mkdir(exist_ok=True)
        sandbox = self.sandbox.allowing(writable=[worktree.path], readable=[*worktree.readable, DATA])
        return TestEnvironment(tree, worktree, sandbox, scratch, kept, recipes, self.show)

    async def _test(
        self,
        environment: TestEnvironment,
        project: Project,
        selection: Selection,
        limit: float,
        edited: bool,
        built: bool = False,
        caps: Resources | None = None,
    ) -> SuiteResult:
        path = shims(environment, edited)
        if built:
            sandbox = environment.sandbox.allowing(path=path)
            build, _ = await _run(environment, project, "build", sandbox, self.settings.timeout_seconds)
            if build.exit_code != 0:
                return SuiteResult(commands=[build.model_copy(update={"kind": "setup"})])
        reports = environment.scratch / uuid.uuid4().hex[:8]
        reports.mkdir()
        request = {"root": str(environment.root.resolve()), "probing": edited, **asdict(selection)}
        (reports / "request.json").write_text(json.dumps(request), "utf-8")
        variables = {"GAUNTLET_OBSERVE": str(reports)}
        for ecosystem, _ in project.components:
            variables |= ecosystem.observe(environment, selection, reports)
        sandbox = environment.sandbox.allowing(writable=[reports], env=variables, path=path)
        for stale in self._junit_files(environment):
            stale.unlink()  # A report that was committed, or left by the last run, is no evidence.
        run, usage = await _run(environment, project, "test", sandbox.capped(caps) if caps else sandbox, limit)
        try:
            found = await asyncio.to_thread(self._results, environment, project, run.output, reports)
        except (ParseError, LookupError, ValueError) as error:
            found, said = None, f"{run.output}\n{self.settings.junit_file} is not valid XML: {error}"
            run = run.model_copy(update={"output": said})
        run = run.model_copy(update={"output": run.output[-20_000:]})
        return SuiteResult(
            commands=[run],
            tests=found or [],
            observed=found is not None,
            built=built,
            tools=environment.tools,
            usage=usage,
        )

    def _results(
        self, environment: TestEnvironment, project: Project, output: str, reports: Path
    ) -> list[TestResult] | None:
        found = [read_observed(reports)]
        found += [ecosystem.results(environment, folder, output, reports) for ecosystem, folder in project.components]
        observed = {test.file for each in found for test in each or []}
        for file in self._junit_files(environment):
            reported = read_junit(file, environment.root, environment.tree, project.folder)
            found.append([test for test in reported if test.file not in observed])
        if all(each is None for each in found):
            return None
        return tidy((test for each in found for test in each or []), environment.root)

    def _junit_files(self, environment: TestEnvironment) -> list[Path]:
        files = environment.top.glob(self.settings.junit_file) if self.settings.junit_file else []
        return sorted(
            file for file in files if file.is_file() and file.resolve().is_relative_to(environment.root.resolve())
        )

    async def once(self, about: object, kind: type[Kept], work: Callable[[], Awaitable[Kept]]) -> Kept:
        """Do the work once for this verifier, and not at all if an earlier one left a `lasting` result."""

        async def recalled_or_done() -> Kept:
            key = digest(about, await asyncio.to_thread(lambda: self._circumstances)) if self._sealed else ""
            if key and (known := recall(key, kind)):
                return known
            result = await work()
            if key and getattr(result, "lasting", False):
                await asyncio.to_thread(self._keep, key, result)
            return result

        result = await self._memo.once(digest(about), recalled_or_done)
        if getattr(result, "cut_short", False):
            self._memo.forget(digest(about))
        return result

    def _keep(self, key: str, result: Record) -> None:
        redacted = result.model_validate(self._redact(result.model_dump(exclude_defaults=True)))
        # A test whose id was redacted would look like one that has gone, when compared with a fresh run.
        if isinstance(result, SuiteResult) and isinstance(redacted, SuiteResult) and redacted.ids != result.ids:
            return
        remember(key, redacted)

    @cached_property
    def _circumstances(self) -> str:
        """All that a result depends on besides the tree."""
        sandbox, checks = self.sandbox, DATA.parent
        own_code = [file.read_bytes() for file in sorted(checks.rglob("*")) if file.suffix in (".py", ".cjs", ".mjs")]
        programs = [identity(name, sandbox) for name in ("python3", "node", "bun", "go", "cargo", "make")]
        # A folder's time moves when any program in it is added, removed or replaced.
        outside = [*map(Path, sandbox.env["PATH"].split(os.pathsep))]
        outside += [file for path in self.worktrees.carried for file in (path, *sorted(path.rglob("*")))]
        stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in outside if path.exists()]
        checkout = self.worktrees.store.checkout
        terms = self.settings.model_dump_json(), checkout.subfolder, checkout.config.checkout_settings
        return digest(own_code, programs, stamps, sorted(sandbox.env.items()), sandbox.readable, sandbox.caps, terms)


async def _run(
    environment: TestEnvironment, project: Project, kind: CommandKind, sandbox: Sandbox, limit: float
) -> tuple[CommandRun, Resources]:
    whole = kind != "test" or any(ecosystem.reads_output for ecosystem, _ in project.components)
    folder, most = environment.root / project.folder, 10_000_000 if whole else 100_000
    done = await sandbox.run(project.commands[kind].text, cwd=folder, timeout=limit, max_output=most)
    return project.record(kind, output=plain(done.output, environment.root), **ending_of(done)), done.usage


def _is_pattern_inside(pattern: Path) -> bool:
    malformed = any("**" in part and part != "**" for part in pattern.parts)
    return bool(pattern.parts) and not (pattern.anchor or ".." in pattern.parts or malformed)


def _unprepared(failure: SetupFailed, project: Project) -> SuiteResult:
    return SuiteResult(commands=[failure.run.model_copy(update={"project": project.folder})])


def _lacks_build(outcome: SuiteResult) -> bool:
    said = [outcome.last.output, *(test.message for test in outcome.tests if test.failing)]
    return bool(outcome.last.exit_code) and any(_NOT_BUILT.search(text) for text in said)


def _with_flaky(first: SuiteResult, second: SuiteResult) -> SuiteResult:
    """The second run, with the first one's failures."""
    passed, tests = second.passed, {test.id: test for test in second.tests}
    for test in (test for test in first.tests if test.failing):
        tests[test.id] = test.model_copy(update={"outcome": "passed", "flaky": True}) if test.id in passed else test
    return second.model_copy(update={"tests": list(tests.values()), "built": first.built})
