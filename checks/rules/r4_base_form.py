"""A tree that has the new code under an earlier tree's tests."""

import asyncio
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

from gauntlet.checks.ecosystems import ECOSYSTEMS
from gauntlet.checks.ecosystems.base import Selection
from gauntlet.checks.projects import Project
from gauntlet.checks.runner import EVERYTHING, TestRunner
from gauntlet.checks.suite_result import SuiteResult
from gauntlet.checks.syntax import language_of, name_of
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.path_kinds import configures_runner, could_be_test_data, in_test_folder, is_test_file
from gauntlet.core.repo.store import Entry
from gauntlet.core.repo.tree import Tree, folder_of

_TOP_LEVEL_TEST = re.compile(
    r"(@.*\n([\s)\]].*\n)*)*((async )?def test|class (Test|\w+\([\w.]*TestCase))|(test|it|describe|suite)[.(]"
)


def in_earlier_form(
    tree: Tree,
    project: Project,
    earlier: Tree,
    base_project: Project,
    tests: Sequence[TestResult] = (),
    only: Collection[str] | None = None,
    keep_new: Collection[str] = (),
) -> tuple[Tree, Project]:
    """The new code and dependencies, under the earlier tests, data, runner configuration and commands.

    The paths in `keep_new` are not put back.
    """
    holders = {test.file for test in tests if not test.inline}
    with_doctests = {test.file for test in tests if test.inline and test.file.endswith(".py")}
    files: dict[str, Entry | bytes | None] = {}
    data = {}
    for path, (was, _) in tree.store.changes(earlier.commit, tree.commit).items():
        if not base_project.owns(path) or path in keep_new or (only is not None and path not in only):
            continue
        runs_checks = path in base_project.scripts and base_project.scripts[path] != project.scripts.get(path)
        mixer = next((each for each in ECOSYSTEMS if each.mixes_tests_in(path)), None)
        if path in holders and path in tree and _is_code_too(path, earlier, base_project):
            files[path] = _with_tests_of(path, earlier.text(path), tree.text(path)).encode()
        elif path in holders or base_project.is_test(path) or configures_runner(path) or runs_checks:
            files[path] = was
        elif path in tree and (mixer or path in with_doctests):
            old, new = earlier.text(path), tree.text(path)
            text = mixer.with_tests_of(path, old, new) if mixer else _with_doctests_of(old, new)
            files |= {path: text.encode()} if text != new else {}
        elif was and could_be_test_data(path) and not language_of(path):
            data[path] = was
    beside_code = [path for path in files if path not in holders and not in_test_folder(base_project.inner(path))]
    named_like_tests = [path for path in beside_code if language_of(path) and is_test_file(path)]
    for path in _imported_by_code(named_like_tests, tree, project):
        del files[path]
    files |= {path: data[path] for path in _read_only_by_tests(data, earlier, base_project)}
    parts = project.components + [
        part for part in base_project.components if part[0] not in {each for each, _ in project.components}
    ]
    restored = replace(
        project, components=parts, commands=project.commands | base_project.commands, scripts=base_project.scripts
    )
    return tree.with_files(files), restored


def _imported_by_code(paths: Collection[str], tree: Tree, project: Project) -> list[str]:
    """A module such as speed_test.py can be part of the product."""
    stems = {path: stem for path in paths if (stem := PurePosixPath(path).stem) not in ("test", "tests")}
    if not stems:
        return []
    code = "\n".join(tree.texts(filter(project.is_source, tree.mentioning(*stems.values()))).values())
    imported = _imported_names(code)
    return [path for path, stem in stems.items() if stem in imported]


def _is_code_too(path: str, tree: Tree, project: Project) -> bool:
    """For a file that holds tests under an ordinary name: the product imports it, or it has only itself to test."""
    if not (project.is_source(path) and language_of(path) in ("python", "javascript", "typescript")):
        return False
    others = (PurePosixPath(each) for each in tree.files if each != path and project.is_source(each))
    modules = {part for each in others for part in each.with_suffix("").parts}
    return modules.isdisjoint(_imported_names(tree.text(path))) or bool(_imported_by_code([path], tree, project))


def _imported_names(code: str) -> set[str]:
    imports = re.findall(r"(?m)(?:^\s*(?:import|from) | from ['\"]|require\().*", code)
    return set(re.findall(r"[\w-]+", " ".join(imports)))


def _read_only_by_tests(paths: Collection[str], earlier: Tree, base_project: Project) -> list[str]:
    """Expected results can be kept anywhere, and be found by their own name or by their folder's."""
    if not paths:
        return []
    with_code = {folder_of(path) for path in earlier.files if language_of(path)}
    folders = {path: PurePosixPath(path).parent.name for path in paths if folder_of(path) not in with_code}
    readers = earlier.mentioning(*map(posixpath.basename, paths), *filter(None, folders.values()))
    by_tests, by_code = set[str](), set[str]()
    for path, text in earlier.texts(filter(language_of, readers)).items():
        names = re.findall(r"""(?<=['"`/])[\w.-]+(?=['"`/])|(?<![\w.-])[\w.-]+\.\w+""", text)
        (by_tests if base_project.is_test(path) else by_code).update(names)
    by_tests -= by_code
    unnamed_by_code = [path for path in paths if posixpath.basename(path) not in by_code]
    return [path for path in unnamed_by_code if posixpath.basename(path) in by_tests or folders.get(path) in by_tests]


def _with_doctests_of(old: str, new: str) -> str:
    """The Python source `new`, with the doctests that `old` has in the same places."""

    def doctests(root: SgNode) -> dict[tuple[str, ...], SgNode]:
        strings = root.find_all(kind="string", regex=r"(?m)^\s*>>> ")
        return {tuple(map(name_of, string.ancestors())): string for string in strings}

    root = SgRoot(new, "python").root()
    before, now = doctests(SgRoot(old, "python").root()), doctests(root)
    edits = [now[place].replace(before[place].text()) for place in now.keys() & before.keys()]
    return new[: root.range().start.index] + root.commit_edits(edits)


def _with_tests_of(path: str, old: str, new: str) -> str:
    """The source `new`, with the top-level tests that `old` has in place of its own."""

    def tests(root: SgNode) -> list[SgNode]:
        return [node for node in root.named_children() if _TOP_LEVEL_TEST.match(node.text())]

    before, root = (SgRoot(text, language_of(path) or "").root() for text in (old, new))
    earlier, now = "\n\n".join(node.text() for node in tests(before)), tests(root)
    if not now:
        return f"{new}\n{earlier}\n"
    return root.commit_edits([node.replace("") for node in now[:-1]] + [now[-1].replace(earlier)])


async def run_earlier_form(
    runner: TestRunner,
    tree: Tree,
    project: Project,
    earlier: Tree,
    base_project: Project,
    tests: Sequence[TestResult],
    selection: Selection = EVERYTHING,
    keep_new: Collection[str] = (),
) -> SuiteResult:
    form, restored = await asyncio.to_thread(
        in_earlier_form, tree, project, earlier, base_project, tests, keep_new=keep_new
    )
    same = form.id == tree.id and restored.commands["test"] == project.commands.get("test")
    if same:
        return await runner.suite(tree, project)
    return await runner.suite(form, restored, selection, edited=form.id != earlier.id)
