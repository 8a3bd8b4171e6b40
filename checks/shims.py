"""Shims that skip the steps of a project's commands which would end them early, through no fault of the tree."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from gauntlet.checks.environment import TestEnvironment, write_shim

# Skipped when there is no network. The dependencies are in place already.
_INSTALLS = (
    "uv sync",
    "uv pip install",
    "npm ci",
    "pip install",
    "pip3 install",
    "poetry install",
    "npm install",
    "yarn install",
    "pnpm install",
)
# Skipped on a tree that Gauntlet edited, which they would reject before any test ran. Node's observer skips Node's.
_LINTERS = ("ruff", "flake8", "black", "isort", "pylint", "mypy", "golangci-lint", "staticcheck")
_LAUNCHERS = ("", "uv run ", "poetry run ")


def shims(environment: TestEnvironment, edited: bool = False) -> list[Path]:
    """Write the shims that the project's commands need, and return the folders to put first on PATH.

    What a test itself starts is still the real program.
    """
    steps = _steps_to_skip(environment, edited)
    if not steps or os.name == "nt":
        return []
    folder = Path(tempfile.mkdtemp(dir=environment.scratch))
    patterns = "|".join(f"'{step} '*" for step in steps)
    for program in {step.split()[0] for step in steps}:
        real = shutil.which(program, path=environment.sandbox.env["PATH"]) or "false"
        skip = f'case "{program} $* " in {patterns}) echo Skipped by Gauntlet.; exit 0;; esac'
        write_shim(folder / program, f'[ -z "$GAUNTLET_INSIDE_TEST" ] && {skip}', real)
    return [folder]


def _steps_to_skip(environment: TestEnvironment, edited: bool) -> list[str]:
    steps: list[str] = []
    if environment.sandbox.enabled and not environment.sandbox.network:
        steps += _INSTALLS
    if edited:
        for launcher in _LAUNCHERS:
            steps += [launcher + linter for linter in _LINTERS]
    words_in_recipes = set(re.findall(r"[\w-]+", environment.recipes.lower()))
    return [step for step in steps if words_in_recipes.issuperset(step.split())]
