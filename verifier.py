"""From a commit to a verdict, by five rules. docs/clean.md states them, and checks/ gathers the evidence."""

import asyncio
import posixpath
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gauntlet.checks.cache import Memo, cancel_on_error, recall, remember
from gauntlet.checks.dependencies import Dependencies
from gauntlet.checks.ecosystems import ECOSYSTEMS
from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.project_index import ProjectIndex, _counterpart, _home
from gauntlet.checks.projects import Project
from gauntlet.checks.rules import (
    diagnosis,
    r1_tests_pass,
    r4_base_form,
    r4_base_tests,
    r4_locked_tests,
    r5_static_checks,
)
from gauntlet.checks.rules.blocks import Probed, RuleResults, last_lines
from gauntlet.checks.rules.r3_mutants import probe, unbroken
from gauntlet.checks.rules.r4_earlier_tests import BrokenTest, ProjectVersion, TestedCommit, find_broken
from gauntlet.checks.runner import TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.core.records.evidence import Block, CommandRun, Pin, TestResult, Verification, Waiver
from gauntlet.core.repo.path_kinds import is_documentation, is_test_file
from gauntlet.core.repo.tree import BadManifest, Tree
from gauntlet.core.repo.worktrees import Worktrees
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import VerifySettings
from gauntlet.core.text import digest

__all__ = ["Verifier", "is_lockfile", "is_test_file"]


def is_lockfile(path: str) -> bool:
    return any(posixpath.basename(path) in ecosystem.lockfiles for ecosystem in ECOSYSTEMS)


@dataclass
class _Evidence:
    """What one project's commands did on the judged tree."""

    project: Project
    base_project: Project | None
    """The same project at the base."""
    suite: SuiteResult = field(default_factory=SuiteResult)
    checks: SuiteResult = field(default_factory=SuiteResult)
    before: SuiteResult = field(default_factory=SuiteResult)
    restored: SuiteResult = field(default_factory=SuiteResult)
    """The base's tests, on the new code."""
    pinned: list[tuple[list[TestResult], SuiteResult]] = field(default_factory=list)
    """Each pin's tests, and how they ran in their pinned form."""


class Verifier:
    def __init__(
        self,
        worktrees: Worktrees,
        settings: VerifySettings,
        sandbox: Sandbox,
        show: Callable[[str], None] = lambda line: None,
        redact: Callable[[Any], Any] = lambda data: data,
    ) -> None:
        """`redact` is applied to each result before it goes into the cache."""
        self._store, self._show = worktrees.store, show
        self._runner = TestRunner(worktrees, settings, sandbox, show, redact)
        self._index = ProjectIndex(self._store, settings)
        self.dependencies = Dependencies(self._runner, self._index)
        self._memo = Memo()
        self._passed_probes: dict[object, Probed] = {}

    async def check(
        self, commit: str, base: str | None = None, *, waivers: Sequence[Waiver] = (), pins: Sequence[Pin] = ()
    ) -> Verification:
        """R1, R4 and R5: all that needs no probe."""
        return (await self._checked(commit, base, waivers, pins))[0]

    async def verify(
        self, commit: str, base: str | None = None, *, waivers: Sequence[Waiver] = (), pins: Sequence[Pin] = ()
    ) -> Verification:
        """`check`, and then R2 and R3 unless there is something to fix first."""
        verdict, gathered = await self._checked(commit, base, waivers, pins)
        if verdict.fixable:
            return verdict
        started, tree = time.monotonic(), self._index.tree(commit)
        earlier = self._index.tree(base) if base else None
        probed = await cancel_on_error(self._probe(tree, earlier, each, pins) for each in gathered if each.suite.tests)
        probes = [one for each in probed for one in each.probes]
        blocks = verdict.blocks + [one for each in probed for one in each.blocks]
        if not blocks and not any(one.rule == "R3" and one.noticed for one in probes):
            blocks.append(unbroken("Nothing that gives a result was found outside the tests."))
        notes = verdict.notes + [one for each in probed for one in each.notes]
        seconds = verdict.seconds + time.monotonic() - started
        return verdict.model_copy(
            update={"probed": True, "probes": probes, "blocks": blocks, "notes": notes, "seconds": seconds}
        )

    async def _checked(
        self, commit: str, base: str | None, waivers: Sequence[Waiver], pins: Sequence[Pin]
    ) -> tuple[Verification, list[_Evidence]]:
        started, tree = time.monotonic(), self._index.tree(commit)

        async def work() -> tuple[Verification, list[_Evidence]]:
            earlier = self._index.tree(base) if base else None
            try:
                pairs = await self._paired(tree, earlier)
                gathered = await cancel_on_error(self._gather(tree, earlier, *pair, pins) for pair in pairs)
            except BadManifest as error:
                block = Block(rule="R5", title=str(error), remedy="Correct it.", file=error.path)
                return Verification(tree=tree.id, base=base, blocks=[block]), []
            judged = [await self._judge(tree, earlier, each, waivers) for each in gathered]
            blocks = [block for each in judged for block in each.blocks]
            if not blocks and not any(each.suite.tests for each in gathered):
                blocks.append(r1_tests_pass.no_tests(tree, gathered[0].project))
            outcomes = [outcome for each in gathered for outcome in (each.suite, each.checks)]
            # A failed setup stops the suite and the checks alike.
            runs = {(run.project, run.kind, run.command): run for each in outcomes for run in each.commands}.values()
            return Verification(
                tree=tree.id,
                base=base,
                commands=[run.model_copy(update={"output": last_lines(run.output)}) for run in runs],
                tests=list({test.id: test for each in gathered for test in each.suite.tests}.values()),
                blocks=blocks,
                waivers=list(dict.fromkeys(waiver for each in judged for waiver in each.used)),
                notes=[note for each in judged for note in each.notes],
                tools={name: version for outcome in outcomes for name, version in outcome.tools.items()},
                seconds=time.monotonic() - started,
            ), gathered

        key = digest("check", tree.id, base, waivers, pins)
        verdict, gathered = await self._memo.once(key, work)
        if any(outcome.cut_short for each in gathered for outcome in (each.suite, each.checks, each.restored)):
            self._memo.forget(key)
        return verdict, gathered

    async def _paired(self, tree: Tree, base: Tree | None) -> list[tuple[Project, Project | None]]:
        """Each project with its counterpart at the base. One that is gone stays in the list, with no commands."""
        projects, earlier = await self._index.projects(tree), await self._index.readable_projects(base) if base else []
        pairs = [(project, _counterpart(project, earlier, projects)) for project in projects]
        gone = [
            base_project
            for base_project in earlier
            if base_project.commands and not any(base_project is other for _, other in pairs)
        ]
        return pairs + [(replace(base_project, commands={}), base_project) for base_project in gone]

    async def _gather(
        self, tree: Tree, base: Tree | None, project: Project, base_project: Project | None, pins: Sequence[Pin]
    ) -> _Evidence:
        runner, evidence = self._runner, _Evidence(project, base_project)

        async def run_suite() -> None:
            if "test" in project.commands:
                evidence.suite = await runner.suite(tree, project)
                timing = CommandRun(kind=evidence.suite.last.kind, command="", seconds=evidence.suite.last.seconds)
                await asyncio.to_thread(remember, self._timing_key(project), timing)

        async def run_checks() -> None:
            evidence.checks = await runner.checks(tree, project)

        async def run_base() -> None:
            if base and base_project and "test" in base_project.commands:
                evidence.before = before = await runner.suite(base, base_project)
                evidence.restored = await r4_base_form.run_earlier_form(
                    runner, tree, project, base, base_project, before.tests
                )

        async def run_pin(pin: Pin) -> tuple[list[TestResult], SuiteResult]:
            earlier, outcome = self._index.tree(pin.commit), SuiteResult()
            projects = await self._index.projects(tree)
            tests = [test for test in pin.tests if _home(test.file, projects) is project]
            single = [test for test in tests if not test.unloadable]
            locked = _counterpart(project, await self._index.readable_projects(earlier), projects)
            locked = locked if locked and "test" in locked.commands else project
            if single and "test" in locked.commands:
                selection = Selection(files=Selection.of(single).files)  # A test may need those around it.
                outcome = await r4_base_form.run_earlier_form(runner, tree, project, earlier, locked, single, selection)
            return tests, outcome

        async def run_pins() -> None:
            evidence.pinned = await cancel_on_error(map(run_pin, pins))

        await cancel_on_error([run_suite(), run_base(), run_checks(), run_pins()])
        return evidence

    async def _judge(
        self, tree: Tree, base: Tree | None, evidence: _Evidence, waivers: Sequence[Waiver]
    ) -> RuleResults:
        runner, project, base_project, suite = self._runner, evidence.project, evidence.base_project, evidence.suite
        earlier = (base, base_project) if base and base_project else None
        names = project.folder, posixpath.relpath(project.folder, self._store.checkout.subfolder)
        judgement, untested = RuleResults(waivers), r1_tests_pass.no_tests(tree, project)

        # R1: a real test passed, and none failed.
        if earlier:
            seen = [*suite.tests, *evidence.restored.tests]
            judgement.flaky_at_base = await r4_base_tests.flaky_at_base(runner, *earlier, evidence.before, seen)
        if suite.commands:
            await r1_tests_pass.judge_run(runner, tree, project, suite, judgement)
        else:
            judgement.blocks.append(untested)
        if judgement.blocks == [untested] and (not _has_changed_code(tree, base, project) or judgement.waives(*names)):
            judgement.blocks.clear()
        if base_project and not project.commands and judgement.waives(*names):
            return judgement  # It was removed.

        # R4: earlier tests still pass. After a run that could not finish, their absence would say nothing new.
        if not suite.commands or (suite.last.kind == "test" and not diagnosis.could_not_finish(suite.last, project)):
            if evidence.before.commands and base and base.id != tree.id:
                r4_base_tests.judge_base(evidence.before, evidence.restored, suite.tests, judgement)
            for tests, outcome in evidence.pinned:
                r4_locked_tests.judge_pinned(tests, outcome if outcome.commands else suite, suite.tests, judgement)

        # R5: the other checks pass.
        await r5_static_checks.judge_checks(runner, tree, project, evidence.checks, earlier, judgement)
        return judgement

    async def _probe(self, tree: Tree, base: Tree | None, evidence: _Evidence, pins: Sequence[Pin]) -> Probed:
        """R2 and R3."""
        project, suite, before = evidence.project, evidence.suite, evidence.before.tests
        code = _code_id(tree, suite)
        base = base if base and _code_id(base, suite) != code else None
        watched = {test.id for test in before if test.failing} | {test.id for pin in pins for test in pin.tests}
        suspects = {test.id for test in suite.tests if test.id in watched or test.file in watched}

        async def work() -> Probed:
            self._show(f"Planting a failure and breaking the code{project.where}")
            return await probe(self._runner, tree, project, suite, base, {test.id for test in before}, suspects)

        # With no change to aim at, any earlier probes of the same code have answered the question.
        key = code, project.key, tuple(sorted(suspects))
        if not base and key in self._passed_probes:
            return self._passed_probes[key]
        probed = await self._runner.once(("probes", key, base and base.id), Probed, work)
        if not probed.blocks:
            self._passed_probes[key] = probed.model_copy(update={"notes": []}) if base else probed
        return probed

    async def find_broken_tests(self, earlier: Sequence[TestedCommit], current: TestedCommit) -> list[BrokenTest]:
        """R4 within a run: the tests that passed at an `earlier` commit, and in that form do not pass at this one."""
        projects = await self._index.readable_projects(self._index.tree(current.commit))

        async def in_project(project: Project) -> list[BrokenTest]:
            versions = [await self._version(tested, project, projects) for tested in (*earlier, current)]
            return await find_broken(self._runner, versions[:-1], versions[-1])

        results = await cancel_on_error(in_project(project) for project in projects if "test" in project.commands)
        return [test for result in results for test in result]

    async def _version(self, tested: TestedCommit, project: Project, projects: Sequence[Project]) -> ProjectVersion:
        """The part of a tested commit that `project` now answers for."""
        tree = self._index.tree(tested.commit)
        base_project = _counterpart(project, await self._index.readable_projects(tree), projects)
        if base_project and "test" not in base_project.commands:
            base_project = None
        tests = []
        if tested.tests is not None:
            files = {test.file for test in tested.tests}
            own_files = {file for file in files if _home(file, projects) is project}
            tests = [test for test in tested.tests if test.file in own_files]
        elif base_project:
            suite = await self._runner.suite(tree, base_project)
            if not suite.cut_short:
                tests = suite.tests
        return ProjectVersion(tree, base_project or project, tests, tested.waived)

    async def run_files(self, commit: str, paths: Sequence[str]) -> list[TestResult]:
        """A fresh run of the tests in these files. One that the project's runner does not collect gives nothing."""
        tree, selection = self._index.tree(commit), Selection(files=tuple(paths))
        projects = await self._index.readable_projects(tree)
        homes = {home.key: home for path in paths if projects and "test" in (home := _home(path, projects)).commands}
        outcomes = await cancel_on_error(self._runner.fresh(tree, project, selection) for project in homes.values())
        return [test for outcome in outcomes for test in outcome.tests if test.file in paths]

    async def describe(self, commit: str) -> list[CommandRun]:
        """The commands that `check` would run, with the time that the tests last took. Nothing is run."""
        described = []
        for project in await self._index.readable_projects(self._index.tree(commit)):
            for kind in sorted(project.commands, key=lambda kind: kind != "test"):
                last = recall(self._timing_key(project), CommandRun) if kind == "test" else None
                seconds = last.seconds if last and last.kind == "test" else 0
                described.append(project.record(kind, seconds=seconds))
        return described

    def _timing_key(self, project: Project) -> str:
        return digest("timing", self._store.checkout.root, project.key, project.commands["test"].text)


def _code_id(tree: Tree, suite: SuiteResult) -> str:
    """The same for trees that differ only in their documentation."""
    tested = {test.file for test in suite.tests}
    return digest([entry for entry in tree.entries.items() if entry[0] in tested or not is_documentation(entry[0])])


def _has_changed_code(tree: Tree, base: Tree | None, project: Project) -> bool:
    before = base.files if base else {}
    return any(before.get(path) != blob and project.is_source(path) for path, blob in tree.files.items())
