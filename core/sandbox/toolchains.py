"""What the programs on PATH need in order to run. Only parts known to hold code are shown: logins lie beside them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gauntlet.core.sandbox.mounts import SYSTEM, can_read, follow, is_shared

# A manager's variable, where it points by default under the home folder, and the parts of that folder to show.
_MANAGERS = (
    ("PYENV_ROOT", ".pyenv", "."),
    ("RBENV_ROOT", ".rbenv", "."),
    ("NODENV_ROOT", ".nodenv", "."),
    ("GOENV_ROOT", ".goenv", "."),
    ("NVM_DIR", ".nvm", "versions alias"),
    ("VOLTA_HOME", ".volta", "."),
    ("RUSTUP_HOME", ".rustup", "."),
    ("ASDF_DIR", ".asdf", "asdf.sh bin lib version.txt defaults"),
    ("ASDF_DATA_DIR", ".asdf", "installs plugins shims"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs plugins shims"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "."),
    ("PNPM_HOME", ".local/share/pnpm", "global .tools nodejs"),
    ("COREPACK_HOME", ".cache/node/corepack", "."),
    *((name, None, ".") for name in ("GOROOT", "JAVA_HOME", "DOTNET_ROOT", "SDKROOT", "DEVELOPER_DIR")),
)
_VERSION_CHOICES = ("PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION", "RUSTUP_TOOLCHAIN")
_BESIDE_BIN = ("bin", "lib", "lib64", "libexec", "include")
# What shows that a whole folder is one toolchain: conda, Go, a JDK, Homebrew.
_TOOLCHAIN_MARKS = ("conda-meta", "pkg/tool", "lib/modules", "Cellar")
# Where a manager keeps its other installations, and what in any installation may hold a secret.
_INNER = ("envs/*", "versions/*", "versions/*/envs/*", "python/*", "node/*", "nodejs/*", "tools/image/node/*")
_LOGINS = (".condarc", "pip.conf", "etc/npmrc")
_SAVED_VARIABLES = ("bin/activate", "bin/postactivate", "etc/conda", "conda-meta/state", "vars")


@dataclass(frozen=True)
class Toolchains:
    env: dict[str, str]
    readable: tuple[Path, ...]
    logins: tuple[Path, ...]
    """Files inside the readable folders that may hold an index's credentials."""
    private: tuple[Path, ...]
    """What else they hold that is the user's and no part of a toolchain."""


def find_toolchains(hidden: Sequence[Path]) -> Toolchains:
    """Whatever is under `hidden` is left out: the user's checkout must not stand in for the commit under test."""
    unwanted = [folder.resolve() for folder in hidden if not is_shared(folder)]
    if sys.prefix != sys.base_prefix:
        unwanted.append(Path(sys.prefix).resolve())

    def is_wanted(path: Path) -> bool:
        return path.is_absolute() and can_read(path) and not any(map(path.resolve().is_relative_to, unwanted))

    folders = list(filter(is_wanted, dict.fromkeys(map(Path, os.get_exec_path()))))
    env = {name: os.environ[name] for name in _VERSION_CHOICES if name in os.environ}
    readable = []
    for variable, default, parts in _MANAGERS:
        root = os.environ.get(variable) or (default and str(Path.home() / default))
        if root and can_read(root):
            env[variable] = root  # The default would be looked for in the command's private home.
            readable += [Path(root, part) for part in parts.split()]
    if can_read(Path.home() / ".local/lib"):
        env["PYTHONUSERBASE"] = str(Path.home() / ".local")
    search = list(map(str, folders))
    if "MISE_DATA_DIR" in env and (shims := str(Path(env["MISE_DATA_DIR"], "shims"))) in search:
        env["MISE_OFFLINE"] = "1"
        after = search.index(shims) + 1
        search[after:after] = _mise_defaults()
    env["PATH"] = os.pathsep.join(search)
    for folder in folders:
        own = list(_installation(folder))
        readable += [*own, *_linked_from(folder, own)]
    shown = [path for path in dict.fromkeys(readable) if is_wanted(path) and not is_shared(path)]
    python = (Path(sys.base_prefix), *_installation(Path(os.path.realpath(sys.executable)).parent))
    shown += [path for path in python if not is_shared(path)]
    prefixes = sorted({*shown, *(path.parent for path in shown if path in folders or path.name == "bin")})
    prefixes += [inner for prefix in prefixes for pattern in _INNER for inner in prefix.glob(pattern)]
    logins = [prefix / name for prefix in prefixes for name in _LOGINS]
    private = [prefix / name for prefix in prefixes for name in _SAVED_VARIABLES]
    private += [prefix / "var" for prefix in prefixes if can_read(prefix / "Cellar")]  # Homebrew's databases.
    return Toolchains(env, tuple(shown), tuple(filter(can_read, logins)), tuple(filter(can_read, private)))


def _mise_defaults() -> list[str]:
    """The folders of mise's global versions. A shim falls back to the rest of PATH where a project pins none.

    The shims cannot read that choice for themselves: it is kept in one file with the user's variables.
    """
    mise = shutil.which("mise") or shutil.which(Path.home() / ".local/bin/mise")
    if not mise:
        return []
    env = os.environ | {"MISE_OFFLINE": "1"}
    asked = subprocess.run([mise, "bin-paths"], cwd=Path.home(), env=env, input=b"", capture_output=True)
    return os.fsdecode(asked.stdout).splitlines()


def _installation(folder: Path) -> Iterator[Path]:
    """A folder of programs, with the libraries that belong to it."""
    yield folder
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name in ("bin", "sbin") and folder.parent not in (Path("/"), Path("/usr")):
        prefix = folder.parent
        if _is_toolchain(prefix):
            yield prefix
        else:
            yield from (prefix / name for name in _BESIDE_BIN)
            yield from () if is_shared(prefix) else (prefix / "share", prefix / "pyvenv.cfg")
        if can_read(prefix / "pyvenv.cfg") and (python := follow(folder / "python")[0]):
            yield from (folder / "python", python.parent, python.parent.with_name("lib"))


def _linked_from(folder: Path, own: Sequence[Path]) -> Iterator[Path]:
    """What the links in a folder of programs lead to beyond its `own` installation, as pipx, uv and npm make them."""
    if os.name == "nt" or folder.resolve() in (Path("/usr/bin"), Path("/usr/sbin")) or not folder.is_dir():
        return
    in_view = tuple(os.path.realpath(path) + os.sep for path in own if not is_shared(path))
    with os.scandir(folder) as entries:
        links = [entry for entry in entries if entry.is_symlink() and os.access(entry, os.X_OK)]
    places = set()
    for link in (Path(link) for link in links if not os.path.realpath(link).startswith(in_view)):
        program, passed = follow(link)
        if program and program.is_file() and program.parent != folder and not _in_system(program):
            yield link
            # The links on the way count too: a virtual environment's python is a link to another.
            places |= {step.parent for step in (program, *map(Path, passed))}
    for place in sorted(places - {folder}):
        if place.name in ("bin", "sbin") or "node_modules" in place.parts:
            yield from _installation(place)
        yield from filter(_is_toolchain, (place, *place.parents[:2]))


def _is_toolchain(folder: Path) -> bool:
    return any(can_read(folder / mark) for mark in _TOOLCHAIN_MARKS) and not is_shared(folder)


def _in_system(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM)) and not path.is_relative_to(Path.home())
