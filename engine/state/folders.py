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

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Be the only run in this repository. The system frees the lock when its holder dies."""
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
            where = {"root": str(self.checkout.root), "git_dir": str(self.checkout.git_dir or "")}
            write_atomically(state_folder() / "runs" / self.id, json.dumps(where))
            yield
        finally:
            lock.release()

    def is_live(self) -> bool:
        home = _home_of(self.checkout)
        if _holder(home)["run"] != self.id:
            return False
        try:
            with FileLock(home / "lock", timeout=0):
                return False
        except Timeout:
            return True


def runs_in(checkout: Checkout) -> list[tuple[RunFolder, Journal]]:
    """This repository's runs, newest first."""
    files = _home_of(checkout).glob("runs/*/journal.jsonl")
    return read_runs([RunFolder(checkout, file.parent.name) for file in files])


def known_runs() -> list[RunFolder]:
    """Every run of this user's whose repository is still where it was, newest first."""
    folders = []
    for file in sorted(state_folder().glob("runs/[!.]*"), reverse=True):
        where = json.loads(file.read_bytes())
        checkout = Checkout(Path(where["root"]), git_dir=Path(where["git_dir"]) if where["git_dir"] else None)
        folders.append(RunFolder(checkout, file.name))
    return [folder for folder in folders if folder.journal_file.exists()]


def read_runs(folders: list[RunFolder]) -> list[tuple[RunFolder, Journal]]:
    runs = [(folder, Journal(folder.journal_file)) for folder in folders]
    started = [(start.started, run) for run in runs if (start := run[1].get(START))]
    return [run for _, run in sorted(started, key=lambda pair: -pair[0])]


def find_runs(name: str) -> list[tuple[RunFolder, Journal]]:
    """The runs that a folder holds, newest first, or the one that an id names."""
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
    """The newest run that is unfinished and has work to lose, or else the newest of all."""
    runs = find_runs(name)
    for folder, journal in runs:
        end = journal.last(END)
        is_over = end and end.sitting == journal.count(SESSION) and end.status not in (Status.PAUSED, Status.ERROR)
        if not is_over and (folder is runs[0][0] or journal.count(CALL)):
            return folder
    return runs[0][0]


def _home_of(checkout: Checkout) -> Path:
    if checkout.git_dir:
        return checkout.git_dir / HOME_IN_GIT_DIR
    return state_folder() / "folders" / hashlib.sha256(os.fsencode(checkout.root)).hexdigest()[:16]


def _holder(home: Path) -> dict[str, str]:
    file = home / "holder.json"
    return json.loads(file.read_bytes()) if file.exists() else dict.fromkeys(("run", "pid", "host"), "unknown")
