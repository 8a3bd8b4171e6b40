"""Acceptance tests: written from the requirements alone, tried on the code, then locked."""

import re

from gauntlet.agents.tester import AcceptanceTester
from gauntlet.core.records.answers import Plan, Remedy, TestFile
from gauntlet.core.records.evidence import TestResult, Waiver
from gauntlet.engine.calls.roles import consult
from gauntlet.engine.commits import History
from gauntlet.engine.review.reviewer_tests import add_tests, not_run, redaction_in
from gauntlet.engine.run import Run
from gauntlet.stages.locks import Locks
from gauntlet.verifier import is_test_file

_MISSING_NAME = re.compile(
    r"(?:cannot import name|has no attribute|No module named|unexpected keyword argument|an export named"
    r"|Cannot find module) ['\"](?:[^'\"]*[./])?([\w-]+)|(\w+) is not a (?:function|constructor)"
)
_PRIVATE_NAME = re.compile(r"(?:(?<!self)(?<!cls)(?<!this)\.|\bimport )(_[A-Za-z]\w*)")


class AcceptanceTests:
    def __init__(self, run: Run, history: History, locks: Locks, plan: Plan) -> None:
        self._run, self._history, self._locks, self.plan = run, history, locks, plan
        self._start = history.head
        self._files: list[TestFile] = []

    async def write(self, offers: tuple[Remedy, ...]) -> None:
        """On the tree as it was before any coder touched it."""
        self._files = (await consult(self._run, AcceptanceTester(), self._start, offers=offers)).answer.tests

    async def lock_in(self) -> bool:
        """Add the tests to the history. False if the plan changes behaviour and none of them shows it."""
        run = self._run
        commit, files, results = await self._try(self._files)
        returned = [(file, why) for file in files if (why := self._fault_in(file, results[file.path]))]
        shows_change = await self._shows_change(files)
        were_seen = any(test.id != path for path, tests in results.items() for test in tests)
        if were_seen and not shows_change and not returned:
            returned = [(file, "It passes on the old code too, so it does not show the change.") for file in files]
        if returned:
            reply = await consult(run, AcceptanceTester(tuple(returned)), self._history.head)
            replaced = {file.path for file, _ in returned} | {file.path for file in reply.answer.tests}
            resent = {file.content for file in reply.answer.tests}
            kept = [file for file in files if file.path not in replaced and file.content not in resent]
            commit, files, results = await self._try(kept + reply.answer.tests)
            if unfit := [file for file in files if redaction_in(file) or not is_test_file(file.path)]:
                run.notice(f"Unusable acceptance tests were dropped: {', '.join(file.path for file in unfit)}.")
                commit, files, results = await self._try([file for file in files if file not in unfit])
            shows_change = await self._shows_change(files)
        if files:
            await self._history.advance(run.store.tree_of(commit), "Add acceptance tests")
        for file in files:
            self._locks.lock_reviewers_file(self._history.head, file, results[file.path])
        self._files = files
        return shows_change

    async def withdraw(self) -> None:
        """A new plan has another interface, so these tests would contradict the ones written for it."""
        paths = [file.path for file in self._files if file.path in self._locks.reviewers_files]
        for path in paths:
            waiver = Waiver(subject=path, reason="The plan's interface changed.", granted_by="architect")
            self._locks.waive(waiver, permit_edit=False)
        if paths:
            tree = self._run.store.edited(self._history.head, dict.fromkeys(paths))
            await self._history.advance(tree, "Remove the acceptance tests of the earlier plan")

    async def _try(self, files: list[TestFile]) -> tuple[str, list[TestFile], dict[str, list[TestResult]]]:
        """The whole suite is run, because the gates will want that result for this same tree."""
        run = self._run
        commit, files = add_tests(run, self._history.head, files)
        if not files:
            return commit, [], {}
        seen = (await run.verify(commit, run.start.base, self._locks.waivers, probe=False)).tests
        # When nothing runs at all the project is at fault, and each file must pass once it is mended.
        seen = seen or [TestResult(id=file.path, file=file.path, outcome="error") for file in files]
        return commit, files, {file.path: [test for test in seen if test.file == file.path] for file in files}

    def _fault_in(self, file: TestFile, results: list[TestResult]) -> str:
        if redaction := redaction_in(file):
            return f"It {redaction}"
        if not results:
            return "The project's test command did not run any test in it."
        if idle := not_run(file.path, file.content.encode(), results):
            return f"These tests were skipped or not collected: {', '.join(idle)}"
        if unloaded := [test.message for test in results if test.outcome == "error" and test.message]:
            return f"It could not be loaded or set up:\n{unloaded[0]}"
        names = _PRIVATE_NAME.findall(file.content)
        names += ["".join(found) for test in results for found in _MISSING_NAME.findall(test.message)]
        used, planned = (set(re.findall(r"[\w-]+", text)) for text in (file.content, self.plan.interface))
        beyond = sorted(set(names) & used - planned)
        return f"It uses {', '.join(beyond)}, which the plan's interface does not offer." if beyond else ""

    async def _shows_change(self, files: list[TestFile]) -> bool:
        run = self._run
        if not (run.start.base and self.plan.changes_behaviour):
            return True
        commit, files = add_tests(run, run.start.base, files)
        results = await run.run_tests(commit, [file.path for file in files]) if files else []
        return any(test.failing for test in results)
