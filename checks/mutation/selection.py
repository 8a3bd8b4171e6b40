"""Choosing what to break, and which tests are likeliest to notice. The tree's id seeds every choice."""

import itertools
import posixpath
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gauntlet.checks.mutation.mutant import Mutant, mutants
from gauntlet.checks.projects import Project
from gauntlet.checks.syntax import language_of
from gauntlet.core.records.evidence import TestResult
from gauntlet.core.repo.tree import Tree
from gauntlet.core.text import digest

FEW_TESTS = 2
MAX_FILES = 24
MAX_SOURCE_BYTES = 500_000
_GENERATED = re.compile(r"(?i)generated .*do not edit|@generated")


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _module(path: str) -> str:
    stem = posixpath.basename(path).partition(".")[0]
    folder = posixpath.basename(posixpath.dirname(path))
    return folder if folder and stem in ("__init__", "__main__", "index", "mod") else stem


class MutantSelector:
    def __init__(self, tree: Tree, project: Project, tests: Sequence[TestResult], base: Tree | None) -> None:
        """`tests` are those that passed."""
        self.tree, self.base, self.tests = tree, base, tests
        self._random = random.Random(digest(tree.id, project.key))
        self._by_word: dict[str, list[TestResult]] = defaultdict(list)
        self._by_file_word: dict[str, list[list[TestResult]]] = defaultdict(list)
        self._index()
        holders = {test.file for test in tests if not test.inline}
        self.sources = [path for path in tree.files if project.is_source(path) and path not in holders]
        if not self.sources:  # The code may all be in a folder such as examples/.
            others = [path for path in tree.files if project.owns(path) and not project.is_test(path)]
            self.sources = [path for path in others if language_of(path) and _module(path) in self._by_file_word]
            self.sources = [path for path in self.sources if path not in holders]
        self._mutable = [path for path in self.sources if language_of(path)]
        self.uneditable = [
            path for path in self.sources if not language_of(path) and _module(path) in self._by_file_word
        ]
        """Sources that the tests name, in a language that cannot be edited."""
        self._changed = [path for path in self._mutable if base and base.files.get(path) != tree.files[path]]

    def _index(self) -> None:
        by_file: dict[str, list[TestResult]] = defaultdict(list)
        for test in self.tests:
            by_file[test.file].append(test)
        for path, text in self.tree.texts(by_file).items():
            lines, everywhere = text.split("\n"), _words(f"{path} {text}")
            for word in everywhere:
                self._by_file_word[word].append(by_file[path])
            starts = sorted({test.line for test in by_file[path] if test.line})
            bodies = {
                at: _words("\n".join(lines[at - 1 : end - 1]))
                for at, end in itertools.pairwise([*starts, len(lines) + 1])
            }
            for test in by_file[path]:
                for word in bodies.get(test.line) or _words(test.id.partition("::")[2]):
                    self._by_word[word].append(test)

    def likely_tests(self, mutant: Mutant, seconds: float) -> list[TestResult]:
        """Those that name the function, then those whose files name it or its module: a few, or `seconds` of them."""
        named = [self._by_word.get(mutant.function, [])]
        near = [self._by_file_word.get(word, []) for word in (mutant.function, _module(mutant.file))]
        ranked: dict[str, TestResult] = {}
        for groups in (named, *near):
            tests = sorted(itertools.chain.from_iterable(groups), key=lambda test: (round(test.seconds, 2), test.id))
            ranked |= {test.id: test for test in tests}
        spent = itertools.accumulate(test.seconds for test in ranked.values())
        return list(ranked.values())[: max(FEW_TESTS, sum(each <= seconds for each in spent))]

    def without_assertions(self) -> list[str]:
        """A sign that goes with breakages that survived, and is never enough alone."""
        words = filter(re.compile(r"assert|expect|raises|should|[fF]ail|Fatal|Error").search, self._by_word)
        checking = {test.id for word in words for test in self._by_word[word]}
        return [test.id for test in self.tests if test.line and test.id not in checking]

    def in_change(self) -> list[Mutant]:
        """In the functions that the change touches, on its own lines first."""
        found, paths = [], self._some(self._changed)
        before = self.base.texts(paths) if self.base else {}
        on_changed_line = set()
        for path, each in self._mutants_by_file(paths).items():
            old = {line.strip() for line in before.get(path, "").split("\n")}
            is_new = [line.strip() not in old for line in self.tree.text(path).split("\n")]
            so_far = [0, *itertools.accumulate(is_new)]
            found += [one for one in each if so_far[min(one.span[1], len(is_new))] > so_far[one.span[0] - 1]]
            on_changed_line |= {one for one in each if is_new[one.line - 1]}
        return self._spread(found, on_changed_line)

    def anywhere(self) -> list[Mutant]:
        return self._spread(
            itertools.chain.from_iterable(self._mutants_by_file(self._some(self._mutable)).values()), set()
        )

    def claimed(self, in_change: Sequence[Mutant], new_tests: Sequence[TestResult]) -> list[Mutant]:
        """In new functions that new tests call by name, and so claim to test."""
        if not (self.base and new_tests):
            return []
        replaced = [path for path, blob in self.base.files.items() if self.tree.files.get(path) != blob]
        known = _words(" ".join(self.base.texts(filter(language_of, replaced)).values()))
        ids = {test.id for test in new_tests}
        names = {each.function for each in in_change} - known
        names = {name for name in names if any(test.id in ids for test in self._by_word.get(name, []))}
        return [each for each in in_change if each.function in names]

    def _some(self, paths: Sequence[str]) -> list[str]:
        shuffled = self._random.sample(paths, len(paths))
        return sorted(shuffled, key=lambda path: _module(path) not in self._by_file_word)[: 10 * MAX_FILES]

    def _mutants_by_file(self, paths: Sequence[str]) -> dict[str, list[Mutant]]:
        found: dict[str, list[Mutant]] = {}
        for path, text in self.tree.texts(paths).items():
            enough = len(found) >= MAX_FILES or sum(map(len, found.values())) > 1500
            if not enough and len(text) < MAX_SOURCE_BYTES and not _GENERATED.search(text[:500]):
                found |= {path: each} if (each := mutants(path, text)) else {}
        return found

    def _spread(self, candidates: Iterable[Mutant], preferred: set[Mutant]) -> list[Mutant]:
        """One from each function before a second from any, and first the functions and modules that tests name."""
        groups: dict[tuple[str, str], list[Mutant]] = defaultdict(list)
        pool = list(candidates)
        for each in sorted(self._random.sample(pool, len(pool)), key=lambda each: (each not in preferred, each.rank)):
            groups[each.file, each.function].append(each)
        ordered = sorted(groups.values(), key=lambda group: _module(group[0].file) not in self._by_file_word)
        ordered.sort(key=lambda group: group[0].function not in self._by_word)
        return [each for row in itertools.zip_longest(*ordered) for each in row if each]
