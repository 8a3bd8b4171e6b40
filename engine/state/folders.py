"""Where runs are kept: inside the repository's .git, so that they move with it and are never committed."""

import contextlib
import hashlib
import json
import os
import secrets
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from gauntlet.core.files import write_atomically
from gauntlet.core.journal import Journal
from gauntlet.core.paths import state_folder
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.status import GauntletError, Status
from gauntlet.engine.state.entries import CALL, END, SESSION, START

HOME_IN_GIT_DIR = "gauntlet"


@dataclass(frozen=True)
class RunFolder:
    checkout: Checkout
    id: str

    @classmethod
    def new(cls, checkout: Checkout) -> "RunFolder":
        """Name a new run. Its folder is made when it is first held."""
        return cls(checkout, f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}")

    @property
    def path(self) -> Path:
        return _home_of(self.checkout) / "runs" / self.id

    @property
    def journal_file(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def store_folder(self) -> Path:
        return self.path / "attempts.git"

    @property
    def receipt_file(self) -> Path:
        return self.path / "receipt.json"

    @property
    def log_file(self) -> Path:
        return self.path / "debug.log"

    @property
    def transcripts_folder(self) -> Path:
        return self.path / "calls"

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Be the only run at work in this repository. The system frees the lock when its holder dies."""
        home = _home_of(self.checkout)
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / "lock")
        try:
            lock.acquire(timeout=1)  # Long enough for `gauntlet status` to finish a look at it.
        except Timeout:
            holder = _holder(home)
            raise GauntletError(
                f"{self.checkout.root} is in use by run {holder['run']} (process {holder['pid']} on {holder['host']}).",
                "Wait for it, or stop it; `gauntlet status` shows where it is.",
            ) from None
        try:
            holder = {"run": self.id, "pid": str(os.getpid()), "host": socket.gethostname()}
            write_atomically(home / "holder.json", json.dumps(holder))
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._add_to_list_of_runs()
            yield
        finally:
            lock.release()

    def is_live(self) -> bool:
        """Whether a process is working on this run now."""
        home = _home_of(self.checkout)
        if _holder(home)["run"] != self.id:
            return False
        try:
            with FileLock(home / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def _add_to_list_of_runs(self) -> None:
        """Let `gauntlet status` and `--resume ID` find this run from any folder."""
        where = {"root": str(self.checkout.root), "git_dir": str(self.checkout.git_dir or "")}
        write_atomically(state_folder() / "runs" / self.id, json.dumps(where))


class FoundRun(NamedTuple):
    folder: RunFolder
    journal: Journal


def runs_in(checkout: Checkout) -> list[FoundRun]:
    """List this repository's runs, newest first."""
    files = _home_of(checkout).glob("runs/*/journal.jsonl")
    return read_runs([RunFolder(checkout, file.parent.name) for file in files])


def known_runs() -> list[RunFolder]:
    """List every run of this user's whose repository is still where it was, newest first."""
    folders = []
    for file in sorted(state_folder().glob("runs/[!.]*"), reverse=True):
        where = json.loads(file.read_bytes())
        git_dir = Path(where["git_dir"]) if where["git_dir"] else None
        folder = RunFolder(Checkout(Path(where["root"]), git_dir=git_dir), file.name)
        if folder.journal_file.exists():
            folders.append(folder)
    return folders


def read_runs(folders: list[RunFolder]) -> list[FoundRun]:
    """Open the folders' journals, newest first. A folder whose run died before it began is left out."""
    started_at = {}
    for folder in folders:
        journal = Journal(folder.journal_file)
        if start := journal.get(START):
            started_at[FoundRun(folder, journal)] = start.started
    return sorted(started_at, key=lambda run: -started_at[run])


def find_runs(name: str) -> list[FoundRun]:
    """Find the runs that a folder holds, newest first, or the one that an id names."""
    if Path(name).expanduser().is_dir():
        found = runs_in(Checkout.find(Path(name)))
    else:
        found = read_runs([folder for folder in known_runs() if folder.id == name])
    if not found:
        raise GauntletError(
            f"There is no Gauntlet run at {name}.",
            "`gauntlet status` lists the runs that there are. One that died as it began needs its first command again.",
        )
    return found


def run_to_resume(name: str) -> RunFolder:
    """Choose the newest run if it is unfinished, else an older unfinished one that was paid for, else the newest."""
    newest, *older = find_runs(name)
    if _is_over(newest.journal):
        for run in older:
            if not _is_over(run.journal) and run.journal.count(CALL):
                return run.folder
    return newest.folder


def _is_over(journal: Journal) -> bool:
    end = journal.last(END)
    if end is None or end.sitting != journal.count(SESSION):
        return False
    return end.status not in (Status.PAUSED, Status.ERROR)


def _home_of(checkout: Checkout) -> Path:
    """The folder that holds a repository's runs. For a project outside git it is in the user's state folder."""
    if checkout.git_dir:
        return checkout.git_dir / HOME_IN_GIT_DIR
    return state_folder() / "folders" / hashlib.sha256(os.fsencode(checkout.root)).hexdigest()[:16]


def _holder(home: Path) -> dict[str, str]:
    """The run and the process that last took the repository's lock."""
    file = home / "holder.json"
    if not file.exists():
        return dict.fromkeys(("run", "pid", "host"), "unknown")
    holder: dict[str, str] = json.loads(file.read_bytes())
    return holder
