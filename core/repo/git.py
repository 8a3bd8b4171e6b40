"""Running git, with no hook and no setting that could start a program on a repository's say-so."""

import os
import re
import shlex
import subprocess
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gauntlet.core.debug_log import log
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line

_OPTIONS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.splitIndex": "false",
    "core.longpaths": "true",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    # A commit must be on the disk before the journal names it.
    "core.fsync": "committed",
    "core.fsyncMethod": "batch",
    "gc.auto": "0",
    "checkout.workers": "0",
}
_FIXED = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
# A hook that starts Gauntlet leaves these set, and they would point every call at its repository.
_LOCATING = {
    f"GIT_{name}"
    for name in ("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "NAMESPACE", "PREFIX")
}
# As in "clean filter 'lfs' failed", or "git-lfs filter-process: 1: git-lfs: not found".
_FILTER_FAILED = re.compile(r"(clean|smudge) filter \S+ failed|filter-process|subprocess '.*' failed|external filter")


class GitError(GauntletError):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)
    """Passed with `-c`."""
    detached: bool = False
    """In a session of its own, so that Ctrl-C cannot cut it short while it updates the user's files."""

    @classmethod
    def as_typed(cls, cwd: Path) -> "Git":
        """Exactly what the user would get by typing the command in that folder. For filters and hooks, which see it."""
        return cls(cwd, {name: value for name, value in os.environ.items() if name not in _LOCATING})

    @classmethod
    def of_user(cls, cwd: Path) -> "Git":
        """With the user's own configuration, for their own repository, but with no hook and no prompt."""
        return cls(cwd, {**cls.as_typed(cwd).env, **_FIXED}, _OPTIONS, detached=True)

    @classmethod
    def of_engine(cls, git_dir: Path) -> "Git":
        """With no configuration but the repository's, which only the engine writes. So no filter or driver runs."""
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TZ") if name in os.environ}
        return cls(git_dir, env | _FIXED, _OPTIONS, detached=True).using(
            GIT_DIR=git_dir,
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_CONFIG_NOSYSTEM="1",
            GIT_ATTR_NOSYSTEM="1",
            GIT_DEFAULT_REF_FORMAT="files",  # A worktree's refs are written by hand, and git 3 defaults to reftable.
        )

    def using(self, cwd: Path | None = None, **variables: str | Path) -> "Git":
        return replace(self, cwd=cwd or self.cwd, env={**self.env, **{k: str(v) for k, v in variables.items()}})

    def configured(self, settings: Mapping[str, str]) -> "Git":
        return replace(self, settings={**self.settings, **settings})

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, stdin=stdin).stdout).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*args, stdin=stdin).split("\0")[:-1]

    def maybe(self, *args: str) -> str | None:
        """The output, or None if git says no."""
        try:
            return self(*args)
        except GitError:
            return None

    def run(self, *args: str, stdin: bytes = b"", ok: Container[int] = (0,)) -> subprocess.CompletedProcess[bytes]:
        options = [word for key, value in self.settings.items() for word in ("-c", f"{key}={value}")]
        try:
            done = subprocess.run(
                ["git", *options, *args],
                cwd=self.cwd,
                env=self.env,
                input=stdin,
                capture_output=True,
                start_new_session=self.detached,
            )
        except FileNotFoundError as error:
            raise GauntletError(f"Cannot run git: {error}.", "Install git 2.38 or later.") from None
        log(f"$ git {shlex.join(args)}  (exit {done.returncode})")
        if done.returncode not in ok:
            said = one_line(done.stderr.decode(errors="replace"), 500)
            raise GitError(f"git {args[0]} failed: {said}", _remedy_for(said))
        return done


def _remedy_for(error: str) -> str:
    if _FILTER_FAILED.search(error):
        return "Install the program that this git filter runs, such as git-lfs, and check that `git status` works."
    if "No space left on device" in error or "Disk quota exceeded" in error:
        return "Make room on the disk."
    return ""


def git_version() -> str:
    """Raises if git is too old to merge without a worktree."""
    version = Git.of_user(Path.cwd())("version").removeprefix("git version ")
    if [int(part) for part in version.split(".")[:2]] < [2, 38]:
        raise GauntletError(f"git {version} is too old.", "Install git 2.38 or later.")
    return version


def nul_separated(names: list[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
