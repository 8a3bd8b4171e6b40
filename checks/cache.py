"""Keeping a record on disk, so that a later command need not do the work again."""

import contextlib
import os
from pathlib import Path
from typing import TypeVar

from gauntlet.core.cache import RESULTS
from gauntlet.core.files import write_atomically
from gauntlet.core.paths import cache_folder
from gauntlet.core.records.base import Record

R = TypeVar("R", bound=Record)


def recall(key: str, kind: type[R]) -> R | None:
    """Return the record that `remember` kept under this key, or None if it is gone or cannot be read."""
    file = _file_for(key)
    with contextlib.suppress(OSError, ValueError):
        os.utime(file)  # Eviction goes by this time.
        return kind.model_validate_json(file.read_bytes())
    return None


def remember(key: str, record: Record) -> None:
    """Keep a record on disk. It must be redacted already. If it cannot be kept, the work is done again next time."""
    file = _file_for(key)
    with contextlib.suppress(OSError, ValueError):
        write_atomically(file, record.model_dump_json(exclude_defaults=True))
        file.chmod(0o600)


def _file_for(key: str) -> Path:
    return cache_folder() / RESULTS / f"{key}.json"
