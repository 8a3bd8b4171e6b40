"""Python, with pytest, unittest, Django and tox."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from gauntlet.checks.ecosystems.base import Command, CommandKind, Ecosystem, Selection
from gauntlet.checks.ecosystems.installs import python as installs
from gauntlet.checks.ecosystems.python_manifests import (
    MANIFESTS,
    PYTEST_SECTION,
    is_member,
    name_of,
    nested_projects,
    requirements,
)
from gauntlet.checks.environment import DATA, TestEnvironment
from gauntlet.core.repo.path_kinds import is_aside
from gauntlet.core.repo.tree import Tree, folder_of, is_under, join

# A test that unittest would not find, or an import of pytest.
_PYTEST_STYLE = re.compile(r"(?m)^((async )?def test|(import|from) pytest\b|class Test\w*(\(\))?:)")


class Python(Ecosystem):
    name = "python"
    manifests = MANIFESTS
    lockfiles = ("uv.lock", "poetry.lock")
    suffixes = (".py",)
    programs = ("python", "python3", "pytest", "tox", "uv", "poetry", "coverage", "ruff", "mypy", "flake8")
    registry = "pypi"

    def commands(self, tree: Tree, folder: str) -> dict[CommandKind, Command]:
        apart = [nested for nested in nested_projects(tree, folder) if not self.includes(tree, folder, nested)]
        tests = [path for path in _test_modules(tree, folder) if not any(is_under(path, nested) for nested in apart)]
        settings = tree.texts(join(folder, name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
        pytest = "python -m pytest"
        if join(folder, "uv.lock") in tree:  # Tests that are run with -m may count on it to import from this folder.
            pytest = f"uv run {pytest if '-m pytest' in ''.join(settings.values()) else 'pytest'}"
        pytest += "".join(f" --ignore={shlex.quote(posixpath.relpath(nested, folder))}" for nested in apart)
        configured = tree.first(folder, "pytest.ini", ".pytest.ini", "pytest.toml")
        if apart and not tests:
            return {}
        source: str | None
        if source := configured or next((path for path, text in settings.items() if PYTEST_SECTION.search(text)), ""):
            return {"test": Command(pytest, source)}
        if not tests:
            return {}
        if any(name_of(line).startswith("pytest") for line in requirements(tree, [folder])):
            return {"test": Command(pytest, "the dependency on pytest")}
        if source := tree.first(folder, "manage.py"):
            return {"test": Command("python manage.py test", source)}
        if re.search(r"(?m)^commands\s*=", tox := settings.get(join(folder, "tox.ini"), "")):
            return {"test": Command("tox", join(folder, "tox.ini"), tox)}
        if source := next((path for path, text in tree.texts(tests).items() if _PYTEST_STYLE.search(text)), ""):
            return {"test": Command(pytest, source)}
        # Discovery enters only packages, so it has to start where the tests' own packages end.
        starts = {_import_root(tree, folder_of(path), folder) for path in tests if not is_aside(path)} or {folder}
        start = posixpath.relpath(min(starts), folder)
        discoverable = len(starts) == 1 and all(Path(path).name.startswith("test") for path in tests)
        if not (discoverable and re.fullmatch(r"[\w./-]+", start)):
            return {"test": Command(pytest, tests[0])}
        return {"test": Command("python -m unittest discover" + ("" if start == "." else f" -s {start}"), tests[0])}

    def includes(self, tree: Tree, folder: str, nested: str) -> bool:
        stands_alone = tree.first(nested, "pyproject.toml", "setup.py") or _test_modules(tree, nested)
        return not stands_alone or is_member(tree, folder, nested)

    async def prepare(self, environment: TestEnvironment, folder: str, extra: Sequence[str]) -> None:
        await installs.prepare(environment, folder, extra)

    async def relock(self, environment: TestEnvironment, folder: str, lockfile: str) -> None:
        await installs.relock(environment, folder, lockfile)

    def observe(self, environment: TestEnvironment, selection: Selection, reports: Path) -> dict[str, str]:
        """Put the observers on the path of a command that names another interpreter. The venv loads them by itself."""
        return {"PYTHONPATH": str(DATA / "python")}

    def mixes_tests_in(self, path: str) -> bool:
        return Path(path).name in ("pyproject.toml", "setup.cfg")

    def with_tests_of(self, path: str, old: str, new: str) -> str:
        """Cut pytest's sections out of the new file, and add the old file's at its end."""
        old_sections = _pytest_sections(old)
        if old_sections == _pytest_sections(new):
            return new
        return "\n".join([PYTEST_SECTION.sub("", new), *old_sections, ""])


def _pytest_sections(text: str) -> list[str]:
    return [section.strip() for section in PYTEST_SECTION.findall(text)]


def _test_modules(tree: Tree, folder: str) -> list[str]:
    return [path for path in tree.under(folder) if re.search(r"(^|/)(test[^/]*|[^/]*_test)\.py$", path)]


def _import_root(tree: Tree, folder: str, top: str) -> str:
    """Return the nearest folder at or above this one that is not a package, going no higher than `top`."""
    while folder != top and join(folder, "__init__.py") in tree:
        folder = folder_of(folder)
    return folder
