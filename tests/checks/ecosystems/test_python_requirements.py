"""Reading a Python project's requirements from its manifests and lockfile."""

import pytest

from gauntlet.checks.ecosystems.python_manifests import locked, requirements

from support.verifier import (
    tree_of,
)

PYPROJECT = """\
[project]
name = "Fees"
dependencies = ["six>=1"]
[project.optional-dependencies]
test = ["fees[fast]"]
fast = ["ujson"]
docs = ["sphinx"]
[dependency-groups]
dev = [{include-group = "base"}]
base = ["pytest"]
[tool.poetry.dependencies]
caret = "^0.2.3"
tilde = {version = "~1.2", extras = ["x"]}
"""
MANIFESTS = {
    "pyproject.toml": PYPROJECT,
    "requirements.txt": "-e .\n-r more.txt  # café\nrich==1.0 \\\n  --hash=sha256:0\n",
    "more.txt": "-r requirements.txt\nclick\n",
    "requirements-dev.txt": "rich==2.0\n",
    "uv.lock": '[[package]]\nname = "six"\nversion = "1.5"\n',
}


@pytest.fixture(params=["plain", "windows"])
def tree(request, tmp_path):
    if request.param == "plain":
        return tree_of(tmp_path, MANIFESTS)
    return tree_of(tmp_path, {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in MANIFESTS.items()})


def test_requirements_leave_out_the_project_itself(tree):
    assert sorted(requirements(tree, ["."])) == [
        "caret>=0.2.3,<0.3",
        "click",
        "pytest",
        "rich==1.0",
        "six>=1",
        "tilde[x]>=1.2,<1.3",
        "ujson",
    ]


def test_a_locked_version_is_used_only_if_the_requirements_allow_it(tree):
    assert locked(tree, ".", requirements(tree, ["."])) == ["six==1.5"]
    assert locked(tree, ".", ["six>=2"]) == []
