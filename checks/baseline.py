"""R4, and the loop's locked tests: earlier tests must pass on the new code, in their earlier form."""

import asyncio
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ..core.evidence import Block, TestResult, names_of
from ..core.store import Entry
from .ecosystems import ECOSYSTEMS
from .ecosystems.base import Selection
from .judgement import Judgement, Waivers, last_lines
from .lab import EVERYTHING, Lab, Outcome
from .layout import configures_runner, in_test_folder, is_test_file
from .projects import Project
from .syntax import language_of
from .tree import Tree

_RESTORE = "Restore the behaviour that it checks. If the requirement really changed, ask for a waiver that names it."
_TRIES_AT_BASE = 6


def in_earlier_form(
    tree: Tree, project: Project, earlier: Tree, then: Project, tests: Sequence[TestResult] = ()
) -> tuple[Tree, Project]:
    """The new code and dependencies, under the earlier tests, data, runner configuration and commands."""
    holders = {test.file for test in tests if not test.inline}
    files: dict[str, Entry | bytes | None] = {}
    others = {}
    for path, (was, _) in tree.store.changes(earlier.commit, tree.commit).items():
        runs_checks = path in then.scripts and then.scripts[path] != project.scripts.get(path)
        if not then.owns(path):
            continue
        if path in holders or then.is_test(path) or configures_runner(path) or runs_checks:
            files[path] = was
        elif not _restore_settings(path, earlier, tree, files) and was and _could_be_data(path):
            others[path] = was
    named_like_tests = [path for path in files if path not in holders and not in_test_folder(then.inner(path))]
    for path in _imported_by_code(named_like_tests, tree, project):
        del files[path]
    files |= {path: others[path] for path in _read_only_by_tests(others, earlier, then)}
    parts = project.parts + [part for part in then.parts if part[0] not in {each for each, _ in project.parts}]
    restored = replace(project, parts=parts, commands=project.commands | then.commands, scripts=then.scripts)
    return tree.with_files(files), restored


def _restore_settings(path: str, earlier: Tree, tree: Tree, files: dict[str, Entry | bytes | None]) -> bool:
    for ecosystem in ECOSYSTEMS:
        if path in tree and ecosystem.mixes_tests_in(path):
            text = ecosystem.with_tests_of(path, earlier.text(path), tree.text(path))
            if text != tree.text(path):
                files[path] = text.encode()
            return True
    return False


def _imported_by_code(paths: Collection[str], tree: Tree, project: Project) -> list[str]:
    """A module such as speed_test.py can be part of the product."""
    stems = {path: PurePosixPath(path).stem for path in paths if language_of(path) and is_test_file(path)}
    stems = {path: stem for path, stem in stems.items() if stem not in ("test", "tests")}
    if not stems:
        return []
    code = "\n".join(tree.texts(filter(project.is_source, tree.mentioning(*stems.values()))).values())
    imported = set(re.findall(r"[\w-]+", " ".join(re.findall(r"(?m)(?:^\s*(?:import|from) |require\().*", code))))
    return [path for path, stem in stems.items() if stem in imported]


def _could_be_data(path: str) -> bool:
    return not language_of(path) and not re.search(r"(?i)\.(md|rst|toml|lock|mod|sum)$|(^|/)(\.|version|change)", path)


def _read_only_by_tests(paths: Collection[str], earlier: Tree, then: Project) -> list[str]:
    """Expected results can be kept anywhere."""
    if not paths:
        return []
    readers = [path for path in earlier.mentioning(*map(posixpath.basename, paths)) if language_of(path)]
    words: dict[bool, set[str]] = {True: set(), False: set()}
    for path, text in earlier.texts(readers).items():
        words[then.is_test(path)].update(re.findall(r"[\w.-]+", text))
    return [path for path in paths if posixpath.basename(path) in words[True] - words[False]]


async def run_earlier_form(
    lab: Lab,
    tree: Tree,
    project: Project,
    earlier: Tree,
    then: Project,
    tests: Sequence[TestResult],
    selection: Selection = EVERYTHING,
) -> Outcome:
    form, restored = await asyncio.to_thread(in_earlier_form, tree, project, earlier, then, tests)
    same = form.id == tree.id and restored.commands["test"] == project.commands.get("test")
    return await (lab.suite(tree, project) if same else lab.suite(form, restored, selection))


def judge_base(before: Outcome, restored: Outcome, now: Sequence[TestResult], judgement: Judgement) -> None:
    """`restored` is the base's tests on the new code."""
    ran = [test for test in before.tests if test.outcome != "skipped"]
    if not before.observed or before.last.exit_code is None:
        # The base gave no full list of its tests, so hold the new code to those that their base form finds.
        ran = [test for test in restored.tests if test.outcome != "skipped"]
        if not restored.observed and before.last.exit_code == 0 and restored.last.exit_code != 0:
            title = f"The base's tests fail on the new code: `{restored.last.command}`"
            if not judgement.waives(restored.last.project):
                evidence, subject = last_lines(restored.last.output), restored.last.project
                judgement.blocks.append(
                    Block(rule="R4", title=title, evidence=evidence, remedy=_RESTORE, subject=subject)
                )
    unloadable = {test.file for test in ran if _is_whole_file(test)}
    loading_now = {test.file for test in now if test.outcome == "passed"}
    loading_restored = {test.file for test in restored.tests if not _is_whole_file(test)}
    ran = [test for test in ran if not _is_whole_file(test) or test.file not in loading_now | loading_restored]
    known = {test.id for test in ran}
    ran += [
        t
        for t in restored.tests
        if t.file in unloadable and t.id not in known and t.id != t.file and t.outcome != "skipped"
    ]
    broken = _not_passing(ran, restored, now, "in the form that it has at the base", judgement)
    judgement.add_many(list(broken.values()))

    running = {test.id for test in now if test.outcome != "skipped"}
    gone = [test for test in ran if test.id not in running]
    if len(running) < len(ran) and not _has_failures(judgement):
        unexcused = [test for test in gone if not judgement.waives_test(test)]
        if len(running) < len(ran) - len(gone) + len(unexcused):
            evidence = f"{len(ran):,} tests ran at the base, and {len(running):,} run now."
            remedy = (
                "Put it back, or a test that takes its place. If it is rightly gone, ask for a waiver that names it."
            )
            judgement.add_many(
                [_block(test, "no longer runs", evidence, remedy) for test in unexcused if test.id not in broken]
            )
    elif skipped := [t.id for t in now if t.outcome == "skipped" and t.id in known and t.id not in broken]:
        judgement.notes.append(f"Newly skipped, though passing in their base form: {', '.join(skipped[:10])}.")


def judge_pinned(
    pinned: Sequence[TestResult], restored: Outcome, now: Sequence[TestResult], judgement: Judgement
) -> None:
    """A waiver does not lift a pin, since the engine retires the pins that a ruling names."""
    remedy = "A locked test must stay as it is, and pass. Correct the code; if the test is wrong, appeal."
    present = {test.id: test for test in now}
    passing_files = {test.file for test in now if test.outcome == "passed"}
    blocked = {block.subject for block in judgement.blocks}
    blocks, seen_to_pass = [], []
    for test in pinned:
        current = present.get(test.id)
        if test.id in blocked or (current and current.failing) or judgement.waivers.find(names_of(test), failure=True):
            continue
        if _is_whole_file(test):
            if test.file not in passing_files:
                blocks.append(_block(test, "is locked, and has no test that passes", "", remedy))
        elif current and current.outcome == "passed":
            seen_to_pass.append(test)
        else:
            blocks.append(
                _block(test, "is locked, and " + ("was skipped" if current else "no longer runs"), "", remedy)
            )
    unwaived = Judgement(Waivers([]), judgement.blocks)
    changed = _not_passing(seen_to_pass, restored, now, "in the form in which it was locked", unwaived)
    judgement.add_many(blocks + [block.model_copy(update={"remedy": remedy}) for block in changed.values()])


def _not_passing(
    tests: Sequence[TestResult], restored: Outcome, now: Sequence[TestResult], form: str, judgement: Judgement
) -> dict[str, Block]:
    results = {test.id: test for test in restored.tests}
    already_blocked = {block.subject for block in judgement.blocks}
    expected = Counter(_family(test) for test in tests)
    passing = Counter(_family(test) for test in restored.tests if test.outcome == "passed")
    names_now = {_name(test) for test in now if test.inline and test.outcome == "passed"}
    ran_now, red, blocks = {test.id for test in now}, _has_failures(judgement), {}
    for test in tests:
        result = results.get(test.id)
        if (result and result.outcome == "passed") or {test.id, test.file} & already_blocked:
            continue
        # Parameters can be spelled differently in each run, and a test inside the code moves with it.
        if not result and (
            passing[_family(test)] >= expected[_family(test)] or (test.inline and _name(test) in names_now)
        ):
            continue
        if not result and test.id not in ran_now and red:
            continue
        if not judgement.waives_test(test):
            result = result or results.get(test.file)
            verb = "fails" if result and result.failing else "is skipped" if result else "does not run"
            evidence = result.message if result else last_lines(restored.last.output, 30)
            blocks[test.id] = _block(test, f"{verb} on the new code, {form}", evidence, _RESTORE)
    return blocks


def _has_failures(judgement: Judgement) -> bool:
    """A crash can keep other tests from running. Until it is mended, their absence says nothing."""
    return any(block.rule == "R1" and block.file for block in judgement.blocks)


def _block(test: TestResult, what: str, evidence: str, remedy: str) -> Block:
    return Block(
        rule="R4", title=f"{test.id} {what}", evidence=evidence, remedy=remedy, subject=test.id, file=test.file
    )


def _is_whole_file(test: TestResult) -> bool:
    return test.outcome == "error" and test.id == test.file


def _family(test: TestResult) -> str:
    return test.id.partition("[")[0]


def _name(test: TestResult) -> str:
    return re.split(r"::|\.", _family(test))[-1]


async def flaky_at_base(lab: Lab, base: Tree, then: Project, before: Outcome, now: Sequence[TestResult]) -> set[str]:
    """Of the tests that are flaky now, those that can be seen both to pass and to fail at the base."""
    flaky = {test.id for test in now if test.flaky}
    tests = [test for test in before.tests if test.id in flaky]
    seen = {(test.id, test.failing) for test in tests} | {(test.id, True) for test in tests if test.flaky}
    for _ in range(_TRIES_AT_BASE):
        if undecided := [test for test in tests if not {(test.id, True), (test.id, False)} <= seen]:
            again = await lab.fresh(base, then, Selection.of(undecided))
            seen |= {(test.id, test.failing) for test in again.tests if test.outcome != "skipped"}
    return {test.id for test in tests if {(test.id, True), (test.id, False)} <= seen}
