"""Keeps the cache within its size limit, by evicting what was used least recently.

Each large entry, such as an environment, has a record in `usage/`. The record's time is the entry's last use, and its
text is the entry's size, or empty while that is unknown. A run holds a shared lock on the record of each entry that it
uses, and eviction needs the exclusive lock. The system frees the locks of a run that dies.
"""

import contextlib
import os
import re
import sys
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from gauntlet.core.files import remove
from gauntlet.core.paths import cache_folder
from gauntlet.core.processes.supervisor.measure import MB, bytes_under

if sys.platform != "win32":
    import fcntl

RESULTS = "results/redacted"
MAX_RESULTS = 5_000
"""Results are small, but their number is limited too, because every trim looks at each one."""
INTERPRETERS = "uv/python"

# The cache may be in a folder that holds other things, so only names of these shapes are ever deleted.
_KEY = "[0-9a-f]{32}"
_ENTRY_NAMES = {
    "environments": rf"\w+-{_KEY}",  # python-KEY
    "analyzers": _KEY,
    "builds": _KEY,
    "uv": "packages|python",
    ".": "secret-rules",
}
_RESULT_NAME = rf"{_KEY}\.json|\.{_KEY}\.json\.{_KEY}"  # KEY.json, or .KEY.json.KEY from a write that was cut off
_EVICTED_NAME = rf"\.evicted-{_KEY}"

# Runs in one process share its locks, so the locks are kept until the last open session ends.
_held_records: dict[Path, BinaryIO] = {}
_open_sessions: list[object] = []
_state_lock = threading.Lock()


@dataclass(frozen=True)
class _Entry:
    name: str
    """Its path under the cache folder."""
    last_used: float
    size: int

    @property
    def is_result(self) -> bool:
        return self.name.startswith(RESULTS)


@contextlib.contextmanager
def session(max_mb: int) -> Iterator[None]:
    """Span one run's use of the cache. When it ends, its entries are released and the cache is trimmed."""
    _delete_unredacted_results()
    token = object()
    with _state_lock:
        _open_sessions.append(token)
    try:
        yield
    finally:
        _close_session(token)
        # Measuring can take seconds, which is too long to wait after Ctrl-C.
        if not isinstance(sys.exception(), KeyboardInterrupt):
            with contextlib.suppress(OSError):  # The run's verdict stands, and the next run tries again.
                trim(max_mb * MB)


def use(name: str, *, writing: bool = False) -> Path:
    """Return the path of an entry, such as `builds/KEY`, and keep it from eviction until the session ends.

    Pass `writing` if the entry may grow, so that it is measured again.
    """
    record = _record_of(name)
    with _state_lock:
        if record in _held_records and not _is_current(_held_records[record], record):
            _held_records.pop(record).close()
        if record not in _held_records:
            _held_records[record] = _lock_shared(record)
        if writing:
            _held_records[record].truncate(0)
    os.utime(record)
    return cache_folder() / name


def trim(max_bytes: int) -> None:
    """Evict the least recently used entries that no run is using, until the rest fit."""
    results = sorted(_results(), key=_eviction_order)
    for surplus in results[:-MAX_RESULTS]:
        _evict(surplus)

    entries = sorted([*results[-MAX_RESULTS:], *_large_entries()], key=_eviction_order)
    total = sum(entry.size for entry in entries)
    for entry in entries:
        if total > max_bytes and _evict(entry):
            total -= entry.size

    for parent in _ENTRY_NAMES:
        for evicted in _named_like(cache_folder() / parent, _EVICTED_NAME):
            remove(evicted)


def _delete_unredacted_results() -> None:
    """Delete the results that Gauntlet 0.1 cached, since it did not redact them."""
    with contextlib.suppress(OSError):
        for file in _named_like(cache_folder() / "results", _RESULT_NAME):
            file.unlink(missing_ok=True)


def _close_session(token: object) -> None:
    with _state_lock:
        _open_sessions.remove(token)
        if _open_sessions:
            return
        while _held_records:
            _, file = _held_records.popitem()
            file.close()


def _eviction_order(entry: _Entry) -> tuple[bool, float]:
    # Environments link to the interpreters, so those go last.
    return entry.name == INTERPRETERS, entry.last_used


def _results() -> Iterator[_Entry]:
    for file in _named_like(cache_folder() / RESULTS, _RESULT_NAME):
        with contextlib.suppress(FileNotFoundError):  # Another run may be trimming too.
            status = file.stat()
            yield _Entry(f"{RESULTS}/{file.name}", status.st_mtime, status.st_size)


def _large_entries() -> Iterator[_Entry]:
    cache = cache_folder()
    for parent, pattern in _ENTRY_NAMES.items():
        for folder in _named_like(cache / parent, pattern):
            with contextlib.suppress(FileNotFoundError):
                yield _measure(folder.relative_to(cache).as_posix(), folder)


def _measure(name: str, folder: Path) -> _Entry:
    """Return an entry with the size in its record, or else add up its files and record the sum."""
    record = _record_of(name)
    if record.exists():
        last_used = record.stat().st_mtime
        recorded_size = record.read_bytes()
        if recorded_size.isdigit():
            return _Entry(name, last_used, int(recorded_size))
    else:
        last_used = folder.stat().st_mtime
    # This fails on a full disk. It also fails for an entry that is in use, which may still grow.
    with contextlib.suppress(OSError), _lock_exclusive(record) as file:
        size = bytes_under(str(folder))
        file.write(b"%d" % size)
        os.utime(record, (last_used, last_used))
        return _Entry(name, last_used, size)
    return _Entry(name, last_used, bytes_under(str(folder)))


def _evict(entry: _Entry) -> bool:
    """Take an entry out of the cache, and return False if it is in use. A large one is left for `trim` to delete."""
    path = cache_folder() / entry.name
    if entry.is_result:
        path.unlink(missing_ok=True)
        return True
    record = _record_of(entry.name)
    try:
        with _lock_exclusive(record) as file:
            if sys.platform == "win32":  # Windows has no shared locks, but will not delete a file that is held open.
                file.close()
                record.unlink()
            # Renaming is one step, so no run can find half of an entry.
            path.rename(path.with_name(f".evicted-{uuid.uuid4().hex}"))
            if re.search(_KEY, path.name):
                path.with_suffix(".ready").unlink(missing_ok=True)
                path.with_suffix(".lock").unlink(missing_ok=True)
            record.unlink(missing_ok=True)
    except FileNotFoundError:
        return True  # Another run evicted it first.
    except OSError:
        return False
    return True


def _record_of(name: str) -> Path:
    return cache_folder() / "usage" / name.replace("/", "-")


def _open_record(record: Path) -> BinaryIO:
    record.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(record, os.O_RDWR | os.O_CREAT, 0o600)
    return os.fdopen(descriptor, "r+b", buffering=0)


def _lock_shared(record: Path) -> BinaryIO:
    """Take the shared lock. If the entry is evicted while we wait for it, begin again with a new record."""
    while True:
        file = _open_record(record)
        if sys.platform != "win32":
            # Where the file system has no locks, eviction cannot get one either.
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_SH)
        if _is_current(file, record):
            return file
        file.close()


@contextlib.contextmanager
def _lock_exclusive(record: Path) -> Iterator[BinaryIO]:
    """Take the exclusive lock, or raise OSError."""
    with _open_record(record) as file:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not _is_current(file, record):
            raise FileNotFoundError(record)
        yield file


def _is_current(file: BinaryIO, record: Path) -> bool:
    """Return whether the open file is still the one at `record`. Eviction deletes it."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), record.stat())
    except FileNotFoundError:
        return False


def _named_like(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob("*") if re.fullmatch(pattern, path.name)]
