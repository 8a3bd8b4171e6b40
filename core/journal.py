"""The journal: one line of JSON for each thing that a run has settled, flushed to the disk before the run goes on."""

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
    """Anyone may read one at any time. Only the holder of the run's lock writes."""

    def __init__(self, path: Path, redact: Callable[[Any], Any] = lambda data: data) -> None:
        self.path = path
        self.listeners: list[Callable[[Kind[Any], Any], None]] = []
        """Told of each new entry, once it is on the disk."""
        self._redact = redact
        self._entries: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._values: dict[tuple[str, str], Any] = {}
        content = path.read_bytes() if path.exists() else b""
        # A last line with no end was torn by a crash. Its step never counted, and the next write replaces it.
        self._size = content.rfind(b"\n") + 1
        for number, line in enumerate(content[: self._size].splitlines(), 1):
            self._load(number, line)

    def _load(self, number: int, line: bytes) -> None:
        try:
            entry = json.loads(line)
            if number > 1:
                self._entries[entry["kind"]][entry["key"]] = entry["value"]
            elif entry["format"] > JOURNAL_FORMAT:
                raise GauntletError(
                    f"{self.path} has format {entry['format']}, and this Gauntlet reads up to {JOURNAL_FORMAT}.",
                    "Upgrade Gauntlet.",
                )
        except (ValueError, KeyError, TypeError):
            raise GauntletError(
                f"Line {number} of {self.path} is damaged.",
                "Copy the file, delete that line and all after it, and resume.",
            ) from None

    def has(self, kind: Kind[T], key: str = "") -> bool:
        return key in self._entries[kind.name]

    def keys(self, kind: Kind[T]) -> list[str]:
        return list(self._entries[kind.name])

    def count(self, kind: Kind[T]) -> int:
        return len(self._entries[kind.name])

    def get(self, kind: Kind[T], key: str = "") -> T | None:
        return self._value(kind, key) if self.has(kind, key) else None

    def all(self, kind: Kind[T]) -> list[T]:
        return [self._value(kind, key) for key in self._entries[kind.name]]

    def _value(self, kind: Kind[T], key: str) -> T:
        """Validated when it is first asked for, and only then."""
        if (kind.name, key) not in self._values:
            self._values[kind.name, key] = kind.adapter.validate_python(self._entries[kind.name][key])
        value: T = self._values[kind.name, key]
        return value

    def last(self, kind: Kind[T]) -> T | None:
        return self.get(kind, next(reversed(self._entries[kind.name]), ""))

    def put(self, kind: Kind[T], key: str, value: T) -> T:
        """Record `value`, unless the key is settled already. Returns what stands, which is what a resume will see."""
        if (settled := self.get(kind, key)) is not None:
            return settled
        # Through JSON text, because a model's answer or a file name can hold half of a surrogate pair.
        text = json.dumps(kind.adapter.dump_python(value), ensure_ascii=False)
        data = self._redact(json.loads(text.encode(errors="replace")))
        stored = kind.adapter.validate_python(data)
        self._append({"kind": kind.name, "key": key, "value": data})
        self._entries[kind.name][key], self._values[kind.name, key] = data, stored
        for listener in self.listeners:
            listener(kind, stored)
        return stored

    def add(self, kind: Kind[T], value: T) -> T:
        """Record something that no resume will ask for again."""
        return self.put(kind, str(self.count(kind)), value)

    async def once(self, kind: Kind[T], key: str, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` unless its result is journalled. This is all that resuming is."""
        settled = self.get(kind, key)
        return self.put(kind, key, await work()) if settled is None else settled

    def _append(self, entry: dict[str, Any]) -> None:
        lines = [entry] if self._size else [{"format": JOURNAL_FORMAT}, entry]
        data = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
        with self.path.open("ab") as file:
            file.truncate(self._size)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(data)
