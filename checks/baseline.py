"""R4, and the loop's locked tests: earlier tests must pass on the new code, in their earlier form."""

import asyncio
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ..core.evidence import Block, TestResult
from ..core.store import Entry
from .ecosystems import ECOSYSTEMS
from .ecosystems.base import Selection
from .judgement import Judgement, block_on, last_lines
from .lab import EVERYTHING, Lab, Outcome
from .layout import configures_runner, could_be_test_data, in_test_folder, is_test_file
from .projects import Project
from .syntax import language_of, with_doctests_of
from .tree import Tree, folder_of

_RESTORE = "Restore the behaviour that it checks. If the requirement really changed, ask for a waiver that names it."
_PUT_BACK = "Put it back, or a test that takes its place. If it is rightly gone, ask for a waiver that names it."
_TRIES_AT_BASE = 6


def in_earlier_form(
    tree: Tree,
    project: Project,
    earlier: Tree,
    then: Project,
    tests: Sequence[TestResult] = (),
    only: Collection[str] | None = None,
) -> tuple[Tree, Project]:
    """The new code and dependencies, under the earlier tests, data, runner configuration and commands."""
    holders = {test.file for test in tests if not test.inline}
    with_doctests = {test.file for test in tests if test.inline and test.file.endswith(".py")}
    files: dict[str, Entry | bytes | None] = {}
    data = {}
    for path, (was, _) in tree.store.changes(earlier.commit, tree.commit).items():
        if not then.owns(path) or (only is not None and path not in only):
            continue
        runs_checks = path in then.scripts and then.scripts[path] != project.scripts.get(path)
        mixer = next((each for each in ECOSYSTEMS if each.mixes_tests_in(path)), None)
        if path in holders or then.is_test(path) or configures_runner(path) or runs_checks:
            files[path] = was
        elif path in tree and (mixer or path in with_doctests):
            old, new = earlier.text(path), tree.text(path)
            text = mixer.with_tests_of(path, old, new) if mixer else with_doctests_of(old, new)
            files |= {path: text.encode()} if text != new else {}
        elif was and could_be_test_data(path) and not language_of(path):
            data[path] = was
    named_like_tests = [path for path in files if path not in holders and not in_test_folder(then.inner(path))]
    for path in _imported_by_code(named_like_tests, tree, project):
        del files[path]
    files |= {path: data[path] for path in _read_only_by_tests(data, earlier, then)}
    parts = project.parts + [part for part in then.parts if part[0] not in {each for each, _ in project.parts}]
    restored = replace(project, parts=parts, commands=project.commands | then.commands, scripts=then.scripts)
    return tree.with_files(files), restored


def _imported_by_code(paths: Collection[str], tree: Tree, project: Project) -> list[str]:
    """A module such as speed_test.py can be part of the product."""
    stems = {path: PurePosixPath(path).stem for path in paths if language_of(path) and is_test_file(path)}
    stems = {path: stem for path, stem in stems.items() if stem not in ("test", "tests")}
    if not stems:
        return []
    code = "\n".join(tree.texts(filter(project.is_source, tree.mentioning(*stems.values()))).values())
    imports = re.findall(r"(?m)(?:^\s*(?:import|from) | from ['\"]|require\().*", code)
    imported = set(re.findall(r"[\w-]+", " ".join(imports)))
    return [path for path, stem in stems.items() if stem in imported]


def _read_only_by_tests(paths: Collection[str], earlier: Tree, then: Project) -> list[str]:
    """Expected results can be kept anywhere, and be found by their own name or by their folder's."""
    if not paths:
        return []
    with_code = {folder_of(path) for path in earlier.files if language_of(path)}
    folders = {path: PurePosixPath(path).parent.name for path in paths if folder_of(path) not in with_code}
    readers = earlier.mentioning(*map(posixpath.basename, paths), *filter(None, folders.values()))
    by_tests, by_code = set[str](), set[str]()
    for path, text in earlier.texts(filter(language_of, readers)).items():
        names = re.findall(r"""(?<=['"`/])[\w.-]+(?=['"`/])|(?<![\w.-])[\w.-]+\.\w+""", text)
        (by_tests if then.is_test(path) else by_code).update(names)
    by_tests -= by_code
    unnamed_by_code = [path for path in paths if posixpath.basename(path) not in by_code]
    return [path for path in unnamed_by_code if posixpath.basename(path) in by_tests or folders.get(path) in by_tests]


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
    if same:
        return await lab.suite(tree, project)
    return await lab.suite(form, restored, selection, edited=form.id != earlier.id)


def judge_base(before: Outcome, restored: Outcome, now: Sequence[TestResult], judgement: Judgement) -> None:
    """`restored` is the base's tests on the new code."""
    ran = [test for test in before.tests if test.outcome != "skipped"]
    if not before.observed or before.last.exit_code is None:
        # The base gave no full list of its tests, so hold the new code to those that their base form finds.
        ran = [test for test in restored.tests if test.outcome != "skipped"]
        if not restored.observed and before.last.exit_code == 0 and restored.last.exit_code != 0:
            title = f"The base's tests fail on the new code: `{restored.last.command}`"
            evidence, subject = last_lines(restored.last.output), restored.last.project
            if not judgement.waives(subject):
                block = Block(rule="R4", title=title, evidence=evidence, remedy=_RESTORE, subject=subject)
                judgement.blocks.append(block)
    # A file that could not load stands for the tests that it turns out to have.
    unloadable = {test.file for test in ran if test.unloadable}
    loading = {test.file for test in now if test.outcome == "passed"}
    loading |= {test.file for test in restored.tests if not test.unloadable}
    ran = [test for test in ran if not test.unloadable or test.file not in loading]
    known = {test.id for test in ran}
    found = [test for test in restored.tests if test.file in unloadable and test.outcome != "skipped"]
    ran += [test for test in found if test.id not in known and test.id != test.file]
    broken = {
        test.id: block_on("R4", test, f"{what}, in the form that it has at the base", evidence, _RESTORE)
        for test, what, evidence in _not_passing(ran, restored, now, judgement)
        if not judgement.waives_test(test)
    }
    judgement.add_many(list(broken.values()))

    running = {test.id for test in now if test.outcome != "skipped"}
    if len(running) < len(ran) and not _has_failures(judgement):
        gone = [test for test in ran if test.id not in running]
        unexcused = [test for test in gone if not judgement.waives_test(test)]
        if len(running) < len(ran) - len(gone) + len(unexcused):
            evidence = f"{len(ran):,} tests ran at the base, and {len(running):,} run now."
            unexcused = [test for test in unexcused if test.id not in broken]
            judgement.add_many([block_on("R4", test, "no longer runs", evidence, _PUT_BACK) for test in unexcused])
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
    opaque = any(block.rule == "R1" and block.unchecked and block.needs_user for block in judgement.blocks)
    blocks, seen_to_pass = [], []
    for test in pinned:
        current = present.get(test.id)
        if test.id in blocked or (current and current.failing) or judgement.waives_test(test, failure=True):
            continue
        if test.unloadable:
            if test.file not in passing_files and not opaque:
                blocks.append(block_on("R4", test, "is locked, and has no test that passes", "", remedy))
        elif current and current.outcome == "passed":
            seen_to_pass.append(test)
        else:
            what = "was skipped" if current else "no longer runs"
            blocks.append(block_on("R4", test, f"is locked, and {what}", "", remedy))
    for test, what, evidence in _not_passing(seen_to_pass, restored, now, judgement):
        blocks.append(block_on("R4", test, f"{what}, in the form in which it was locked", evidence, remedy))
    judgement.add_many(blocks)


def _not_passing(
    tests: Sequence[TestResult], restored: Outcome, now: Sequence[TestResult], judgement: Judgement
) -> Iterator[tuple[TestResult, str, str]]:
    """Each with what it does instead, and the evidence."""
    results = {test.id: test for test in restored.tests}
    already_blocked = {block.subject for block in judgement.blocks} - {""}
    known_flaky = judgement.flaky_at_base | {test.id for test in now if test.flaky}
    expected = Counter(_family(test) for test in tests)
    passing = Counter(_family(test) for test in restored.tests if test.outcome == "passed")
    names_now = {_name(test) for test in now if test.inline and test.outcome == "passed"}
    ran_now, red = {test.id for test in now}, _has_failures(judgement)
    for test in tests:
        if {test.id, test.file} & already_blocked:
            continue
        if result := results.get(test.id):
            if result.outcome == "passed" and (not result.flaky or test.id in known_flaky):
                continue
        else:
            respelled = passing[_family(test)] >= expected[_family(test)]  # Parameters can differ in each run.
            moved = test.inline and _name(test) in names_now  # A test inside the code moves with it.
            if respelled or moved or (red and test.id not in ran_now):
                continue
        if result := result or results.get(test.file):
            verb = "fails" if result.failing else "is flaky" if result.flaky else "is skipped"
            yield test, f"{verb} on the new code", result.message
        else:
            yield test, "does not run on the new code", last_lines(restored.last.output, 30)


def _has_failures(judgement: Judgement) -> bool:
    """A crash can keep other tests from running. Until it is mended, their absence says nothing."""
    return any(block.rule == "R1" and block.file for block in judgement.blocks)


def _family(test: TestResult) -> str:
    return test.id.partition("[")[0]


def _name(test: TestResult) -> str:
    return re.split(r"::|\.", _family(test))[-1]


async def flaky_at_base(lab: Lab, base: Tree, then: Project, before: Outcome, now: Sequence[TestResult]) -> set[str]:
    """Of the tests that are flaky now, those that can be seen both to pass and to fail at the base."""
    flaky = {test.id for test in now if test.flaky}
    tests = [test for test in before.tests if test.id in flaky]
    passed, failed = before.passed, {test.id for test in tests if test.failing or test.flaky}
    for _ in range(_TRIES_AT_BASE):
        if undecided := [test for test in tests if test.id not in passed or test.id not in failed]:
            again = await lab.fresh(base, then, Selection.of(undecided))
            passed |= again.passed
            failed |= {test.id for test in again.tests if test.failing}
    return flaky & passed & failed
