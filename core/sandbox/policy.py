"""What a project's commands and an agent's shell may see and touch."""

import asyncio
import contextlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from gauntlet.core import files, paths
from gauntlet.core.debug_log import log
from gauntlet.core.processes import diagnosis, process, windows
from gauntlet.core.processes.caps import Resources, default_memory_mb
from gauntlet.core.processes.machine_faults import AGAIN, MachineFault, naming_shortages
from gauntlet.core.processes.process import Argv, Completed
from gauntlet.core.sandbox import hints as sandbox_hints
from gauntlet.core.sandbox import linux, macos
from gauntlet.core.sandbox import seccomp as sandbox_seccomp
from gauntlet.core.sandbox.mounts import HOME_NAME, Mounts, homes, is_shared
from gauntlet.core.sandbox.toolchains import find_toolchains
from gauntlet.core.settings import SandboxSettings
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line

_HARMLESS = ("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", *windows.VARIABLES)


@dataclass(frozen=True)
class Sandbox:
    enabled: bool
    env: Mapping[str, str]
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    network: bool = False
    ports: tuple[int, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Kept out of view even inside a readable folder. Whatever is in none of these lists is out of view anyway."""
    granted: tuple[Path, ...] = ()
    """The readable paths that the user named. Only there may a command use a Unix socket that is not its own."""
    dotfiles: Mapping[str, Path] = field(default_factory=dict)
    """What the private home folder holds, by name."""
    logins: tuple[Path, ...] = ()
    """The toolchains' own index settings, which only installs may read."""
    installing: bool = False
    key_variables: frozenset[str] = frozenset()
    caps: Resources | None = None
    """They hold even where the sandbox is not enabled."""

    @classmethod
    def create(
        cls, settings: SandboxSettings, *, hidden: Sequence[Path] = (), key_variables: Collection[str] = ()
    ) -> Self:
        toolchains = find_toolchains(hidden)
        env = {"LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8", "CI": "true", **toolchains.env}
        env |= {name: os.environ[name] for name in (*_HARMLESS, *settings.variables) if name in os.environ}
        env["PATH"] = toolchains.env["PATH"]
        granted = tuple(map(grantable, settings.paths))
        home = Path.home()
        shown = (*granted, home / ".tool-versions")
        own_folders = (paths.config_folder(), paths.state_folder(), paths.cache_folder())
        return cls(
            enabled=settings.enabled,
            env={name: value for name, value in env.items() if name not in key_variables},
            readable=(*toolchains.readable, *shown),
            network=settings.network,
            ports=tuple(settings.ports),
            hidden=(*homes(), *own_folders, *toolchains.private, *hidden),
            granted=granted,
            dotfiles={str(path.relative_to(home)): path for path in shown if home in path.parents and path.exists()},
            logins=toolchains.logins,
            key_variables=frozenset(key_variables),
            caps=Resources(settings.memory_mb or default_memory_mb(), settings.processes, settings.disk_mb),
        )

    def allowing(
        self,
        *,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
        env: Mapping[str, str] = {},
        path: Sequence[Path] = (),
    ) -> Self:
        """A wider sandbox, but never by a shared folder. Those in `path` go first on PATH, and are readable."""
        env = {**self.env, **env}
        env["PATH"] = os.pathsep.join([*map(str, path), env["PATH"]])
        readable = [each for each in (*readable, *path) if not is_shared(each)]
        return replace(self, env=env, writable=(*self.writable, *writable), readable=(*self.readable, *readable))

    def capped(self, caps: Resources) -> Self:
        """With these caps, where they are tighter than its own."""
        return replace(self, caps=caps.least(self.caps or caps))

    def for_installing(self, *, locking: bool = False) -> Self:
        """With the network, and the user's package index, proxy and certificate settings.

        When `locking`, uv does not get pip's indexes, since it would write their addresses into the project's lockfile.
        """
        from gauntlet.core.sandbox.indexes import find_indexes

        indexes = find_indexes(locking)
        env = {name: value for name, value in indexes.env.items() if name not in self.key_variables}
        wider = self.allowing(readable=[*indexes.readable, *indexes.dotfiles.values()], env=env | dict(self.env))
        return replace(wider, network=True, installing=True, dotfiles={**self.dotfiles, **indexes.dotfiles})

    async def run(
        self,
        command: Argv,
        *,
        cwd: Path,
        timeout: float,
        stdin: bytes = b"",
        on_line: Callable[[str], None] | None = None,
        max_output: int = 200_000,
    ) -> Completed:
        """As `process.run`, with a private home and temporary folder. `cwd` is read-only unless it was allowed.

        Raises MachineFault if the machine ran short, since the result then says nothing about the command.
        """
        with naming_shortages(*self.writable):
            scratch = self._new_scratch()
        writable = [*self.writable, scratch] if scratch else self.writable
        try:
            before = diagnosis.Counters.now()
            with self._confined(command, cwd, scratch) as (confined, env, descriptors):
                done = await process.run(
                    confined,
                    cwd=cwd,
                    env=env,
                    timeout=timeout,
                    stdin=stdin,
                    on_line=on_line,
                    max_output=max_output,
                    caps=self.caps,
                    writable=writable,
                    pass_fds=descriptors,
                )
            log(f"$ {process.as_line(command)}\nin {cwd}: {done.summary}")
            diagnosis.check(done, writable, before, self.caps)
            if self.enabled and done.exit_code and done.output.startswith("bwrap: "):
                await _require_sandbox()
            return done
        finally:
            if scratch:
                await asyncio.to_thread(files.remove, scratch)

    def likely_cause(self, output: str) -> str | None:
        """If this failure looks like the sandbox's doing: what was withheld, and the flag that allows it."""
        hints = list(sandbox_hints.withheld_variables(output, {*self.env, *self.key_variables}))
        if self.enabled:
            hints += sandbox_hints.hidden_paths(output, self._view(linux.TEMP), never=self.hidden)
            hints += () if self.network else sandbox_hints.closed_network(output, self.ports)
        return " ".join(one_line(hint, 600) for hint in list(dict.fromkeys(hints))[:5]) or None

    def _view(self, cwd: Path, *scratch: Path) -> Mounts:
        hidden, readable = [*self.hidden, *(() if self.installing else self.logins)], [*self.readable]
        if sys.platform == "linux":
            allowed = [path.resolve() for path in (*self.granted, *self.writable) if not is_shared(path)]
            hidden += [path for path in linux.sockets() if not any(map(path.is_relative_to, allowed))]
            hidden += linux.restricted_files()
            readable += [linux.FORWARDER] if self.ports else []
        writable = (*self.writable, *scratch)
        return Mounts.of(hidden=hidden, readable=readable, writable=writable, cwd=cwd, cache=paths.cache_folder())

    def _new_scratch(self) -> Path | None:
        """A private home and temporary folder on disk, except under bubblewrap, which makes its own."""
        if self.enabled and sys.platform == "linux":
            return None
        # The usual folder on macOS has so long a name that a Unix socket's address would not fit under it.
        scratch = Path(tempfile.mkdtemp(prefix="gauntlet-", dir="/tmp" if sys.platform == "darwin" else None)).resolve()
        for name in (HOME_NAME, "tmp"):
            (scratch / name).mkdir()
        for name, source in self._outermost_dotfiles().items():
            (target := scratch / HOME_NAME / name).parent.mkdir(parents=True, exist_ok=True)
            if os.name != "nt":
                target.symlink_to(source)
            elif source.is_file():  # Links take a privilege there.
                shutil.copyfile(source, target)
        return scratch

    def _outermost_dotfiles(self) -> dict[str, Path]:
        names = set(map(Path, self.dotfiles))
        return {name: file for name, file in self.dotfiles.items() if names.isdisjoint(Path(name).parents)}

    @contextlib.contextmanager
    def _confined(
        self, command: Argv, cwd: Path, scratch: Path | None
    ) -> Iterator[tuple[Argv, dict[str, str], list[int]]]:
        """The command to start, its variables, and the file descriptors that it must inherit."""
        home, temp = (scratch / HOME_NAME, scratch / "tmp") if scratch else (linux.HOME, linux.TEMP)
        env = {"HOME": str(home), "TMPDIR": str(temp), **windows.private_folders(home, temp), **self.env}
        if not self.enabled:
            yield command, env, []
            return
        argv = process.as_argv(command)
        if "=" in argv[0]:  # `env` would take it for one more variable.
            argv = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]
        # These would load the project's code into the programs that build the sandbox, so they are set inside it.
        loader = [f"{name}={env.pop(name)}" for name in list(env) if name.startswith(("LD_", "DYLD_"))]
        argv = ["/usr/bin/env", *loader, *argv]
        if sys.platform == "linux":
            mounts = linux.mounts(self._view(cwd), cwd, self._outermost_dotfiles(), installing=self.installing)
            with sandbox_seccomp.opened_filter(network=self.network) as filters:
                confined = linux.confine(argv, mounts, filters, network=self.network, ports=self.ports)
                yield confined, env, filters
            return
        view, closed = self._view(cwd, home, temp), macos.listening_ports() - set(self.ports)
        confined = macos.confine(argv, view, network=self.network, closed_ports=closed, granted=self.granted)
        yield confined, env, []


async def _require_sandbox() -> None:
    """For a command that seems not to have started. It may have printed that itself, so try another."""
    if problem := await asyncio.to_thread(unavailable_because):
        raise MachineFault(problem, AGAIN)


def grantable(name: str) -> Path:
    """The path that the user means by `name`."""
    try:
        path = Path(os.path.normpath(Path(name).expanduser().absolute()))
    except RuntimeError:
        raise GauntletError(f"Cannot allow {name}: there is no such user.", "Check the path.") from None
    if path.resolve() in (Path(path.anchor), linux.TEMP):
        raise GauntletError(f"Cannot allow all of {name}.", "Name the folder inside it that commands need.")
    return path


def unavailable_because() -> str | None:
    """None if a sandbox works here. Otherwise the cause and the remedy."""
    if platform.system() not in ("Linux", "Darwin"):
        return "Gauntlet has no sandbox for this system. On Windows, run it under WSL 2 to have one."
    if sys.platform == "linux" and not shutil.which("bwrap"):
        return f"The sandbox needs bubblewrap, which is not on PATH. {linux.REMEDY}"
    with Sandbox(True, {})._confined("exit 0", Path("/"), None) as (argv, env, descriptors):
        tried = subprocess.run(
            argv, env=env, pass_fds=descriptors, input="", capture_output=True, encoding="utf-8", errors="replace"
        )
    remedy = macos.REMEDY if sys.platform == "darwin" else linux.REMEDY
    return f"The sandbox does not start here ({one_line(tried.stderr)}). {remedy}" if tried.returncode else None
