"""What a project's commands and an agent's shell may see and touch."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from . import paths, process
from .process import Command, Completed
from .settings import SandboxSettings

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix", "/snap")
INSTALLING = ("SSL_CERT_", "PIP_", "UV_", "NPM_CONFIG_", "GOPROXY", "NODE_EXTRA_CA", "REQUESTS_CA", "CURL_CA")


@dataclass(frozen=True)
class Sandbox:
    enabled: bool
    env: Mapping[str, str]
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    network: bool = False
    ports: tuple[int, ...] = ()
    hidden: tuple[Path, ...] = ()

    @classmethod
    def create(
        cls, settings: SandboxSettings, *, hidden: Sequence[Path] = (), key_variables: Collection[str] = ()
    ) -> Self:
        folders = [Path(f) for f in os.get_exec_path() if Path(f).is_dir() and Path(f) != Path(sys.prefix, "bin")]
        env = {
            name: os.environ[name]
            for name in ("LANG", "RUSTUP_HOME", "PYENV_ROOT", *settings.variables)
            if name in os.environ and name not in key_variables
        }
        env |= {"PATH": os.pathsep.join(map(str, folders)), "CI": "true"}
        readable = [*folders, *map(Path, settings.paths), Path(sys.base_prefix)]
        readable += [Path(env[name]) for name in ("RUSTUP_HOME", "PYENV_ROOT") if name in env]
        readable += [
            p.resolve().parents[2]
            for f in folders
            if not str(f).startswith(SYSTEM)
            for p in f.iterdir()
            if p.is_symlink() and len(p.resolve().parts) > 4
        ]
        readable += [p.parent for p in readable if p.name == "node_modules"]
        readable = [p for p in dict.fromkeys(readable) if not str(p).startswith(SYSTEM) and len(p.parts) > 2]
        own = (paths.config_folder(), paths.state_folder(), paths.cache_folder())
        return cls(settings.enabled, env, (), tuple(readable), settings.network, tuple(settings.ports), (*own, *hidden))

    def allowing(
        self,
        *,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        env: Mapping[str, str] = {},
        path: Sequence[Path] = (),
    ) -> Self:
        env = {**self.env, **env}
        env["PATH"] = os.pathsep.join([*map(str, path), env["PATH"]])
        return replace(self, env=env, writable=(*self.writable, *writable), readable=(*self.readable, *readable, *path))

    def for_installing(self) -> Self:
        env = {k: v for k, v in os.environ.items() if k.upper().startswith(INSTALLING) or k.upper().endswith("_PROXY")}
        files = [Path(value) for value in env.values() if value.startswith("/")]
        return replace(self.allowing(env=env | dict(self.env), readable=files), network=True)

    def wrap(self, command: Command, cwd: Path) -> list[str]:
        home = "/tmp/home" if self.enabled else tempfile.mkdtemp(prefix="gauntlet-home-")
        env = {"HOME": home, "TMPDIR": "/tmp" if self.enabled else home, **self.env}
        argv = ["/usr/bin/env", "-i", *(f"{k}={v}" for k, v in env.items())]
        if self.enabled:
            argv += [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
            argv += ["--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--dir", home]
            argv += ["--share-net"] if self.network else []
            mounts = dict.fromkeys([*map(Path, SYSTEM), *self.readable, cwd], "--ro-bind-try")
            mounts |= {p: "--bind-try" for p in (*self.writable, cwd) if any(map(p.is_relative_to, self.writable))}
            for mount in sorted(mounts):
                argv += [mounts[mount], str(mount), str(mount)]
            argv += ["--remount-ro", "/", "--chdir", str(cwd), "--", "/usr/bin/env"]
        return [*argv, *process.as_argv(command)]

    async def run(
        self,
        command: Command,
        *,
        cwd: Path,
        timeout: float,
        stdin: bytes = b"",
        on_line: Callable[[str], None] | None = None,
        max_output: int = 200_000,
    ) -> Completed:
        return await process.run(
            self.wrap(command, cwd),
            cwd=cwd,
            env={},
            timeout=timeout,
            stdin=stdin,
            on_line=on_line,
            max_output=max_output,
        )

    def likely_cause(self, output: str) -> str | None:
        return None


def unavailable_because() -> str | None:
    return None if shutil.which("bwrap") else "bubblewrap is not installed. Install it."
