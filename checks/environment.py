"""A checkout of one tree, with the sandbox in which its commands run."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import AsyncFileLock

from gauntlet.core import cache
from gauntlet.core.files import inside, remove, write_atomically
from gauntlet.core.paths import SHIPPED
from gauntlet.core.processes.process import Completed
from gauntlet.core.records.evidence import CommandRun
from gauntlet.core.repo.tree import Tree
from gauntlet.core.repo.worktrees import Worktree
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.text import digest

DATA = SHIPPED / "checks" / "data"
INSTALL_SECONDS = 1800


class SetupFailed(Exception):
    def __init__(self, run: CommandRun) -> None:
        super().__init__(f"`{run.command}` failed: {run.output[-500:]}")
        self.run = run


@dataclass
class TestEnvironment:
    tree: Tree
    worktree: Worktree
    sandbox: Sandbox
    scratch: Path
    """Outside the worktree, and empty at first."""
    kept: Path
    """For compilers' caches. It lasts as long as the verifier, and authors have another."""
    recipes: str
    """The project's commands, and the scripts and make rules behind them."""
    show: Callable[[str], None]
    tools: dict[str, str] = field(default_factory=dict)
    _untracked: set[str] = field(default_factory=set)

    @property
    def root(self) -> Path:
        return self.worktree.path

    @property
    def top(self) -> Path:
        """The folder that the user named."""
        return self.root / self.tree.store.checkout.subfolder

    def which(self, program: str) -> str:
        if found := shutil.which(program, path=self.sandbox.env.get("PATH")):
            return found
        raise SetupFailed(CommandRun(kind="setup", command=program, exit_code=127, output=f"{program}: not found"))

    async def must(self, command: Sequence[str] | str, cwd: Path, sandbox: Sandbox | None = None) -> str:
        """Run one step of the setup, and return its output."""
        done = await (sandbox or self.sandbox).run(command, cwd=cwd, timeout=INSTALL_SECONDS)
        if done.exit_code != 0:
            shown = command if isinstance(command, str) else shlex.join([Path(command[0]).name, *command[1:3]])
            raise SetupFailed(CommandRun(kind="setup", command=shown, output=done.output, **ending_of(done)))
        return done.output

    async def dependencies(self, name: str, key: object, install: Callable[[Path, Sandbox], Awaitable[str]]) -> Path:
        """A cached folder that the bench may read. `install` fills it, and returns the toolchain's version."""
        entry = f"environments/{name}-{digest(key)}"
        folder = cache.use(entry)
        ready = folder.with_suffix(".ready")
        if not (ready.exists() and folder.exists()):
            async with AsyncFileLock(folder.with_suffix(".lock")):
                if not (ready.exists() and folder.exists()):
                    self.show(f"Preparing the {name} environment")
                    ready.unlink(missing_ok=True)
                    await asyncio.to_thread(remove, folder)
                    folder.mkdir()
                    try:
                        version = await install(folder, self.sandbox.for_installing().allowing(writable=[folder]))
                    except Exception:
                        await asyncio.to_thread(remove, folder)  # Half an install may be what fills the disk.
                        raise
                    cache.use(entry, writing=True)
                    write_atomically(ready, version.strip())
        self.tools[name] = ready.read_text("utf-8")
        self.sandbox = self.sandbox.allowing(readable=[folder])
        return folder

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            path = inside(self.root, name)
            path.write_bytes(text.encode())
            _drop_bytecode(path)

    def mark(self) -> None:
        """Note the state that `reset` returns to."""
        self._untracked = set(self.untracked())

    def reset(self) -> None:
        """Undo edits, and whatever a run left behind: either could change the next run's result."""
        for name in set(self.untracked()) - self._untracked:
            remove(self.root / name)
        if edited := self.worktree.git.fields("diff-files", "-z", "--name-only", "--ignore-submodules"):
            names = sorted(set(edited) - self.worktree.supplied)
            self.worktree.git("checkout-index", "-fuz", "--stdin", stdin=os.fsencode("\0".join(names)))
            for name in names:
                _drop_bytecode(self.root / name)

    def untracked(self) -> list[str]:
        return self.worktree.git.fields("ls-files", "-z", "--others", "--directory", "--exclude=__pycache__")


def ending_of(done: Completed) -> dict[str, Any]:
    """How a command ended, as fields of a `CommandRun`. One that a cap stopped counts as one that timed out."""
    return {"exit_code": None if done.over_cap else done.exit_code, "over_cap": done.over_cap, "seconds": done.seconds}


def _drop_bytecode(source: Path) -> None:
    """Python trusts it for a source of the same size that was written in the same second."""
    for compiled in source.parent.glob("__pycache__/*.pyc"):
        if compiled.name.startswith(f"{source.stem}."):
            compiled.unlink()


def identity(program: str, sandbox: Sandbox) -> object:
    """What changes when the program is replaced, found without starting it."""
    found = shutil.which(program, path=sandbox.env.get("PATH"))
    return found and (os.path.realpath(found), Path(found).stat().st_mtime_ns)


def uv_program() -> str:
    """By its real path, since a sandbox does not follow a link that lies in a worktree or the cache."""
    from uv import find_uv_bin

    return os.path.realpath(find_uv_bin())


def write_shim(shim: Path, script: str, real: str) -> None:
    """A program that runs a shell script, and then the real one."""
    shim.write_text(f'#!/bin/sh\n{script}\nexec {shlex.quote(real)} "$@"\n', "utf-8")
    shim.chmod(0o755)
