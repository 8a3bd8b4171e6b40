"""Builds a command line on Windows: finds the program, gets past npm's .cmd shims, and quotes for cmd.exe."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# Without these, programs there cannot open a socket or find each other.
VARIABLES = (
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "WINDIR",
    "COMSPEC",
    "PATHEXT",
    "OS",
    "USERNAME",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROCESSOR_ARCHITECTURE",
    "NUMBER_OF_PROCESSORS",
)
_CMD_LIMIT = 8_191
_PROCESS_LIMIT = 32_766

_SHIM_TARGET = re.compile(r'"%~?dp0%?\\([^"%]+)"\s+%\*')  # "%dp0%\node_modules\tool\cli.js" %*
_LINE_BREAK_OR_VARIABLE = re.compile(r"[\r\n]|%[^%]+%")  # %PATH%
_NEEDS_NO_QUOTES = re.compile(r"[\w./:\\-]+")  # C:\tools\run-1.cmd
_BACKSLASHES_BEFORE_QUOTE = re.compile(r'(\\+)(?="|$)')  # Also at the end, where the closing quote will come.


def private_folders(home: Path, temp: Path) -> dict[str, str]:
    """Return the variables that give a command on Windows these folders as its own. Elsewhere there are none."""
    if os.name != "nt":
        return {}
    return {
        "USERPROFILE": str(home),
        "APPDATA": str(home),
        "LOCALAPPDATA": str(home),
        "TEMP": str(temp),
        "TMP": str(temp),
        "PYTHONUTF8": "1",
    }


def command_line(command: Sequence[str] | str, cwd: Path, env: Mapping[str, str]) -> str:
    """Return the one string by which Windows starts this command.

    Raises FileNotFoundError for a missing program, and ValueError for arguments that cannot arrive unchanged.
    """
    if isinstance(command, str):
        return _through_cmd(command)
    name, *arguments = map(str, command)
    program = _find_program(name, cwd, env)
    argv = [*_bypass_shim(program, cwd, env), *arguments]
    if Path(argv[0]).suffix.lower() in (".cmd", ".bat"):
        return _through_cmd(" ".join(map(_quote_for_batch, argv)))
    return _require_length(subprocess.list2cmdline(argv), _PROCESS_LIMIT)


def _find_program(name: str, cwd: Path, env: Mapping[str, str]) -> Path:
    """Find a program. Unlike shutil.which, never look for a bare name in `cwd`, where a project could plant a `git`."""
    env = {key.upper(): value for key, value in env.items()}
    suffixes = env.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    if Path(name).suffix.lower() in suffixes:
        suffixes = [""]
    if Path(name).name == name:
        folders = [Path(folder) for folder in env.get("PATH", "").split(os.pathsep) if folder]
    else:
        folders = [cwd]
    for folder in folders:
        for suffix in suffixes:
            program = folder / (name + suffix)
            if program.is_file():
                return program
    raise FileNotFoundError(name)


def _bypass_shim(program: Path, cwd: Path, env: Mapping[str, str]) -> list[str]:
    """Return what an npm shim would start, or else the program. cmd.exe cuts long commands, and at a line break."""
    if program.suffix.lower() != ".cmd":
        return [str(program)]
    script = program.read_text("utf-8", errors="replace")
    targets = _SHIM_TARGET.findall(script)
    if not targets:
        return [str(program)]
    target = program.parent.joinpath(*targets[-1].split("\\"))
    if target.suffix.lower() == ".exe":
        return [str(target)]
    runs_node = '_prog=node"' in script
    has_no_node_options = '"%_prog%"  "' in script  # Any options would stand between the two spaces.
    if not (runs_node and has_no_node_options):
        return [str(program)]
    node = program.with_name("node.exe")
    if not node.is_file():
        node = _find_program("node", cwd, env)
    return [str(node), str(target)]


def _quote_for_batch(argument: str) -> str:
    # Even inside quotes, cmd.exe expands %NAME% and stops at a line break.
    if _LINE_BREAK_OR_VARIABLE.search(argument):
        raise ValueError("a batch file cannot take an argument that has a line break or two percent signs")
    if _NEEDS_NO_QUOTES.fullmatch(argument):
        return argument
    escaped = _BACKSLASHES_BEFORE_QUOTE.sub(r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'


def _through_cmd(line: str) -> str:
    shell = os.environ.get("COMSPEC", r"C:\Windows\System32\cmd.exe")
    # No AutoRun commands, extensions on, no !NAME! expansion, and only the outer quotes stripped.
    return _require_length(f'"{shell}" /d /e:on /v:off /s /c "{line}"', _CMD_LIMIT)


def _require_length(line: str, limit: int) -> str:
    if len(line) > limit:
        raise ValueError(f"its command line has {len(line):,} characters, and Windows takes {limit:,}")
    return line
