"""How to start each analyzer, and how to read a line of what it prints."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.paths import SHIPPED
from gauntlet.core.repo.path_kinds import is_own_code

SEMGREP_RULES = SHIPPED / "checks/data/semgrep.yaml"
_PYTHON = (".py",)
_SCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_PLACE = r"(?P<file>.+?):(?P<line>\d+)"


@dataclass(frozen=True)
class Analyzer:
    command: tuple[str, ...]
    """`{scratch}` is a folder for caches, and `{python}` the interpreter that has the project's dependencies."""
    pattern: str = ""
    """Has the groups `file`, `line` and `message`, and may have `high` or `medium` to raise the severity from low."""
    needs: tuple[str, ...] = ()
    """It applies to a project that has a file whose name ends in one of these."""
    package: str = ""
    """What Gauntlet installs for it. Without one, the command must be on PATH."""
    found: tuple[int, ...] = (1,)
    """The exit codes that mean findings."""
    remedy: str = ""
    """What to say when the command is missing."""
    as_lines: Callable[[list[str]], list[str]] = list
    runs: Callable[[Path, list[Path]], list[list[str]]] = lambda project, files: [[]]
    """The further options of each run, given the project's folder and the files that it `needs`."""


def _bandit_lines(output: list[str]) -> list[str]:
    """Its one-line formats pass in silence over a file that it cannot parse."""
    try:
        report = json.loads("\n".join(output))
    except ValueError:
        return []
    skipped = ["{filename}:1: MEDIUM Not analyzed: {reason}".format_map(each) for each in report["errors"]]
    line = "{filename}:{line_number}: {issue_severity} {test_id} {issue_text}"
    return skipped + [line.format_map(each) for each in report["results"] if each["test_id"] != "B101"]  # `assert`.


def _bandit_runs(project: Path, files: list[Path]) -> list[list[str]]:
    return [["--configfile=pyproject.toml"] if (project / "pyproject.toml").is_file() else []]


def _mypy_runs(project: Path, files: list[Path]) -> list[list[str]]:
    """It cannot take a package for the base of packages."""
    return [[] if (project / "__init__.py").exists() else ["--explicit-package-bases"]]


def _tsc_runs(project: Path, files: list[Path]) -> list[list[str]]:
    """It follows references only when it builds, and a tsconfig.json may hold nothing else."""
    configs = [project / file for file in files if is_own_code(file.as_posix())]
    for config in configs[:]:
        named = re.findall(r'"path"\s*:\s*"([^"]+\.json)"', config.read_text("utf-8", "replace"))
        configs += [config.parent / name for name in named]
    return [["--project", str(config)] for config in dict.fromkeys(configs)]


def _ruff(rules: str) -> Analyzer:
    # A project's own settings may turn fixing on.
    options = ("--no-fix", "--no-fix-only", "--no-cache", "--output-format=concise", f"--select={rules}")
    return Analyzer(("ruff", "check", *options, "."), _PLACE + r":\d+: (?P<message>.+)", _PYTHON, "ruff>=0.17,<0.18")


CATALOG = {
    "ruff-refactor": _ruff("C901,PLR0911,PLR0912,PLR0913,PLR0915,PLR1704,PLR1714,PLR5501,N801,N802,N803,N806,E741"),
    "ruff-simplify": _ruff("SIM,C4,PIE,RET"),
    "ruff-dead-code": _ruff("F401,F811,F841,ARG,ERA"),
    "bandit": Analyzer(
        ("bandit", "--quiet", "--recursive", "--format=json", "."),
        # The password checks end by quoting the password.
        _PLACE + r": (?:(?P<high>HIGH)|(?P<medium>MEDIUM)|LOW) (?P<message>B10[567] [^:]+|.+)",
        _PYTHON,
        "bandit>=1.9,<2",
        as_lines=_bandit_lines,
        runs=_bandit_runs,
    ),
    "semgrep": Analyzer(
        ("semgrep", "scan", "--metrics=off", "--disable-version-check", "--error", "--vim", f"-f{SEMGREP_RULES}"),
        _PLACE + r":\d+:(?:(?P<high>E)|(?P<medium>W)|I):[^:]*?(?P<message>[\w-]+:.+)",
        _PYTHON + _SCRIPT,
        remedy="semgrep is not on PATH. It is large, so install it yourself: `uv tool install semgrep`.",
    ),
    "mypy": Analyzer(
        (
            *("mypy", "--cache-dir={scratch}/mypy", "--python-executable={python}", "--no-pretty", "--no-color-output"),
            *("--ignore-missing-imports", "--disallow-untyped-defs", "--exclude=(^|/)(tests?|docs?|examples?)/", "."),
        ),
        _PLACE + r"[:\d]*: error: (?P<message>.+\[no-untyped-def\]|(?P<medium>.+))",
        _PYTHON,
        "mypy>=2.5,<3",
        runs=_mypy_runs,
    ),
    "pyright": Analyzer(
        ("pyright", "--pythonpath", "{python}"),
        r" *" + _PLACE + r":\d+ - (?:error(?=: Import )|(?P<medium>error)|warning): (?P<message>.+)",
        _PYTHON,
        "pyright[nodejs]>=1.1.414,<1.2",
    ),
    "tsc": Analyzer(
        ("tsc", "--noEmit", "--pretty", "false", "--incremental", "--tsBuildInfoFile", "{scratch}/tsc"),
        r"(?P<file>.+?)\((?P<line>\d+),\d+\): (?P<medium>error) (?P<message>.+)",
        ("tsconfig.json",),
        found=(1, 2),
        runs=_tsc_runs,
        remedy="The project has no tsc. Add `typescript` to its devDependencies.",
    ),
    "vulture": Analyzer(("vulture", "."), _PLACE + r": (?P<message>.+)", _PYTHON, "vulture>=2.17,<3", found=(3,)),
    "codegraph-unused": Analyzer(
        (),
        needs=_PYTHON + _SCRIPT,
        remedy="No tool of this name is known; vulture and ruff-dead-code do its job for Python.",
    ),
}
ANALYZERS = tuple(CATALOG)
