"""What starting a program takes on Windows: finding it, getting past npm's .cmd shims, and quoting for cmd.exe."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# Without these, programs there cannot open a socket or find each other.
VARIABLES = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "USERNAME", "PROGRAMDATA", "PROGRAMFILES"),
    *("PROGRAMFILES(X86)", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS"),
)
_CMD_LIMIT = 8_191
_PROCESS_LIMIT = 32_766
_SHIM_TARGET = re.compile(r'"%~?dp0%?\\([^"%]+)"\s+%\*')


def private_folders(home: Path, temp: Path) -> dict[str, str]:
    if os.name != "nt":
        return {}
    folders = {"USERPROFILE": home, "APPDATA": home, "LOCALAPPDATA": home, "TEMP": temp, "TMP": temp}
    return {name: str(folder) for name, folder in folders.items()} | {"PYTHONUTF8": "1"}


def command_line(command: Sequence[str] | str, cwd: Path, env: Mapping[str, str]) -> str:
    """Raises FileNotFoundError for a missing program, and ValueError for what cannot arrive unchanged."""
    if isinstance(command, str):
        return _through_cmd(command)
    program, *arguments = map(str, command)
    argv = [*_past_shim(_find(program, cwd, env), cwd, env), *arguments]
    if Path(argv[0]).suffix.lower() in (".cmd", ".bat"):
        return _through_cmd(" ".join(map(_quote_for_batch, argv)))
    return _within(subprocess.list2cmdline(argv), _PROCESS_LIMIT)


def _find(name: str, cwd: Path, env: Mapping[str, str]) -> Path:
    """Unlike shutil.which, never in the current folder, where a project could plant its own `git`."""
    env = {key.upper(): value for key, value in env.items()}
    suffixes = env.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    folders = [cwd] if Path(name).name != name else [Path(f) for f in env.get("PATH", "").split(os.pathsep) if f]
    for folder in folders:
        for suffix in [""] if Path(name).suffix.lower() in suffixes else suffixes:
            if (program := folder / (name + suffix)).is_file():
                return program
    raise FileNotFoundError(name)


def _past_shim(program: Path, cwd: Path, env: Mapping[str, str]) -> list[str]:
    """Start what an npm shim would start: cmd.exe cuts an argument at a line break, and long commands."""
    if program.suffix.lower() == ".cmd":
        text = program.read_text("utf-8", errors="replace")
        if found := _SHIM_TARGET.findall(text):
            target = program.parent.joinpath(*found[-1].split("\\"))
            if target.suffix.lower() == ".exe":
                return [str(target)]
            if '_prog=node"' in text and '"%_prog%"  "' in text:  # Two spaces: no options for node between them.
                beside = program.with_name("node.exe")
                return [str(beside if beside.is_file() else _find("node", cwd, env)), str(target)]
    return [str(program)]


def _quote_for_batch(argument: str) -> str:
    """Even inside quotes, cmd.exe expands %NAME% and stops at a line break."""
    if re.search(r"[\r\n]|%[^%]+%", argument):
        raise ValueError("a batch file cannot take an argument that has a line break or two percent signs")
    if re.fullmatch(r"[\w./:\\-]+", argument):
        return argument
    doubled = re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""')
    return f'"{doubled}"'


def _through_cmd(line: str) -> str:
    shell = os.environ.get("COMSPEC", r"C:\Windows\System32\cmd.exe")
    return _within(f'"{shell}" /d /e:on /v:off /s /c "{line}"', _CMD_LIMIT)


def _within(line: str, limit: int) -> str:
    if len(line) > limit:
        raise ValueError(f"its command line has {len(line):,} characters, and Windows takes {limit:,}")
    return line
