"""The journal: one line of JSON for each thing that a run has settled, flushed to the disk before the run goes on.

The first line gives the format. Each later line is an entry, with a kind, a key and a value.
"""

import json
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from gauntlet.core.status import GauntletError

JOURNAL_FORMAT = 1
T = TypeVar("T")


@dataclass(frozen=True)
class Kind(Generic[T]):
    """A kind of entry, and the type of its values."""

    name: str
    holds: type[T]

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.holds)


class Journal:
    """A run's entries, by kind and key. Anyone may read them at any time. Only the holder of the run's lock writes."""

    def __init__(self, path: Path, redact: Callable[[Any], Any] = lambda data: data) -> None:
        self.path = path
        self.listeners: list[Callable[[Kind[Any], Any], None]] = []
        """Each is told of every new entry, once it is on the disk."""
        self._redact = redact
        self._entries: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        """Plain JSON values, by the kind's name and then by key."""
        self._validated: dict[tuple[str, str], Any] = {}

        content = path.read_bytes() if path.exists() else b""
        # A last line with no end was torn by a crash. Its step never counted, and the next write replaces it.
        self._size = content.rfind(b"\n") + 1
        for number, line in enumerate(content[: self._size].splitlines(), 1):
            self._load_line(number, line)

    def has(self, kind: Kind[T], key: str = "") -> bool:
        return key in self._entries[kind.name]

    def keys(self, kind: Kind[T]) -> list[str]:
        return list(self._entries[kind.name])

    def count(self, kind: Kind[T]) -> int:
        return len(self._entries[kind.name])

    def get(self, kind: Kind[T], key: str = "") -> T | None:
        if not self.has(kind, key):
            return None
        return self._value(kind, key)

    def all(self, kind: Kind[T]) -> list[T]:
        """Return the values of one kind, oldest first."""
        return [self._value(kind, key) for key in self._entries[kind.name]]

    def last(self, kind: Kind[T]) -> T | None:
        newest_key = next(reversed(self._entries[kind.name]), "")
        return self.get(kind, newest_key)

    def put(self, kind: Kind[T], key: str, value: T) -> T:
        """Record `value`, unless the key has one already. Returns the stored value, which is what a resume will see."""
        settled = self.get(kind, key)
        if settled is not None:
            return settled
        data = self._as_redacted_json(kind, value)
        stored = kind.adapter.validate_python(data)
        self._append({"kind": kind.name, "key": key, "value": data})
        self._entries[kind.name][key] = data
        self._validated[kind.name, key] = stored
        for listener in self.listeners:
            listener(kind, stored)
        return stored

    def add(self, kind: Kind[T], value: T) -> T:
        """Record `value` under the next number. This is for what no resume will ask for again."""
        return self.put(kind, str(self.count(kind)), value)

    async def once(self, kind: Kind[T], key: str, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` and record its result, unless that is recorded already. This is all that resuming is."""
        settled = self.get(kind, key)
        if settled is not None:
            return settled
        return self.put(kind, key, await work())

    def _load_line(self, number: int, line: bytes) -> None:
        try:
            entry = json.loads(line)
            if number == 1:
                self._check_format(entry["format"])
            else:
                self._entries[entry["kind"]][entry["key"]] = entry["value"]
        except (ValueError, KeyError, TypeError):
            raise GauntletError(
                f"Line {number} of {self.path} is damaged.",
                "Copy the file, delete that line and all after it, and resume.",
            ) from None

    def _check_format(self, found: int) -> None:
        if found > JOURNAL_FORMAT:
            raise GauntletError(
                f"{self.path} has format {found}, and this Gauntlet reads up to {JOURNAL_FORMAT}.",
                "Upgrade Gauntlet.",
            )

    def _value(self, kind: Kind[T], key: str) -> T:
        """Return an entry's typed value. It is validated only when it is first asked for, so that opening is quick."""
        if (kind.name, key) not in self._validated:
            self._validated[kind.name, key] = kind.adapter.validate_python(self._entries[kind.name][key])
        value: T = self._validated[kind.name, key]
        return value

    def _as_redacted_json(self, kind: Kind[T], value: T) -> Any:
        # A model's answer or a file name can hold half of a surrogate pair. Going through UTF-8 replaces it.
        text = json.dumps(kind.adapter.dump_python(value), ensure_ascii=False)
        return self._redact(json.loads(text.encode(errors="replace")))

    def _append(self, entry: dict[str, Any]) -> None:
        data = _as_line(entry)
        if self._size == 0:
            data = _as_line({"format": JOURNAL_FORMAT}) + data
        with self.path.open("ab") as file:
            file.truncate(self._size)  # Drops a torn last line.
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(data)


def _as_line(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"
