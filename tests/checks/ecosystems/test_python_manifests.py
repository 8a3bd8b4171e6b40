"""Which packages a Python project is read to need."""

import pytest

from gauntlet.checks.ecosystems.python_manifests import requirements
from gauntlet.core.repo.tree import Tree

from support.verifier import (
    Subject,
)

PROJECT = '[project]\nname = "fees"\nversion = "1.2"\n'


EXTRAS = PROJECT + '[project.optional-dependencies]\nfast = ["six"]\nall = ["fees[fast]"]\n'
GROUPS = '[dependency-groups]\nunit = ["six"]\n'
POETRY_MORE = """\
[tool.poetry.dependencies]
a = {version = "^1.2, !=1.5 <1.9", platform = "win32"}
b = [{version = "1", python = "<3.9"}, {version = "2", python = "^3.9"}]
[[tool.poetry.source]]
url = "https://example.com/simple"
"""


@pytest.mark.parametrize(
    ("files", "recipes", "expected"),
    [
        ({"pyproject.toml": EXTRAS + GROUPS}, "uv run pytest", []),
        ({"pyproject.toml": EXTRAS}, "uv run --extra fast pytest", ["six"]),
        ({"pyproject.toml": EXTRAS, "tox.ini": "[testenv]\nextras =\n    all\n"}, "pytest", ["six"]),
        ({"pyproject.toml": EXTRAS, "tox.ini": "[testenv:docs]\nextras = all\n"}, "pytest", []),
        ({"pyproject.toml": EXTRAS, "Justfile": "sync:\n  uv sync --all-extras\n"}, "", ["six"]),
        ({"pyproject.toml": EXTRAS + "[tool.uv]\nconflicts = []", "Makefile": "a:\n\tuv sync --all-extras"}, "", []),
        ({"pyproject.toml": '[tool.pdm.dev-dependencies]\ndev = ["six", "-e a"]\ndoc = ["b"]'}, "", ["six"]),
        (
            {"pyproject.toml": '[tool.hatch.envs]\ndefault.dependencies = ["six"]\ndocs.dependencies = ["b"]'},
            "",
            ["six"],
        ),
        ({"pyproject.toml": EXTRAS, "hatch.toml": '[envs.hatch-test]\nfeatures = ["fast"]'}, "", ["six"]),
        ({"pyproject.toml": EXTRAS, "requirements-dev.txt": "-e .[all]"}, "", ["six"]),
        ({"pyproject.toml": GROUPS}, "uv run --all-groups pytest", ["six"]),
        ({"pyproject.toml": GROUPS + '[tool.uv]\ndefault-groups = ["unit"]'}, "", ["six"]),
        ({"requirements.txt": "-c a.txt", "a.txt": "-c b.txt", "b.txt": "-c a.txt\nsix<2"}, "", ["-c six<2"]),
        ({"requirements.txt": "-e lib\nlibs/b", "lib/requirements.txt": "six"}, "", ["six", "-e lib", "-e libs/b"]),
        (
            {"pyproject.toml": POETRY_MORE},
            "",
            [
                "--extra-index-url https://example.com/simple",
                "a>=1.2,<2,!=1.5,<1.9 ; sys_platform == 'win32'",
                "b==1 ; python_full_version < '3.9'",
                "b==2 ; python_full_version >= '3.9' and python_full_version < '4'",
            ],
        ),
    ],
)
def test_requirements_are_those_that_the_projects_own_installer_would_take(tmp_path, files, recipes, expected):
    subject = Subject(tmp_path, files)
    assert requirements(Tree(subject.store, subject.head, {}), ["."], recipes) == expected
