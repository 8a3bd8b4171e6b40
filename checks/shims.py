"""Steps of a project's commands that would end them early, for no fault of the tree, are made to do nothing."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from gauntlet.checks.environment import TestEnvironment, write_shim

# The dependencies are in place already, and there is no network.
_INSTALLS = ["uv sync", "uv pip install", "npm ci"]
_INSTALLS += [f"{program} install" for program in ("pip", "pip3", "poetry", "npm", "yarn", "pnpm")]
# These would reject an edit of ours before any test saw it. The observer stops Node's linters.
_LINTERS = ("ruff", "flake8", "black", "isort", "pylint", "mypy", "golangci-lint", "staticcheck")
_LINTS = [f"{runner}{linter}" for runner in ("", "uv run ", "poetry run ") for linter in _LINTERS]


def shims(environment: TestEnvironment, edited: bool = False) -> list[Path]:
    """The folders to put first on PATH. What a test itself starts is still the real program."""
    offline = environment.sandbox.enabled and not environment.sandbox.network
    steps = [*(_INSTALLS if offline else []), *(_LINTS if edited else [])]
    words = set(re.findall(r"[\w-]+", environment.recipes.lower()))
    steps = [step for step in steps if words.issuperset(step.split())]
    if not steps or os.name == "nt":
        return []
    folder = Path(tempfile.mkdtemp(dir=environment.scratch))
    for program in {step.split()[0] for step in steps}:
        real = shutil.which(program, path=environment.sandbox.env["PATH"]) or "false"
        patterns = "|".join(f"'{step} '*" for step in steps)
        skip = f'case "{program} $* " in {patterns}) echo Skipped by Gauntlet.; exit 0;; esac'
        write_shim(folder / program, f'[ -z "$GAUNTLET_INSIDE_TEST" ] && {skip}', real)
    return [folder]
