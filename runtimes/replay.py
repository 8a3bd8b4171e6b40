"""Answers every call from a script. Only the model is replaced: files, git and tests stay real."""

import asyncio
from pathlib import Path
from typing import Any

from pydantic import Field

from gauntlet.core.config import known_roles, validated
from gauntlet.core.files import inside, read_mapping
from gauntlet.core.records.calls import Step
from gauntlet.core.settings import Section
from gauntlet.core.status import GauntletError
from gauntlet.core.text import suggest
from gauntlet.runtimes.base import Meter, Request

MAX_SCRIPT_BYTES = 100_000_000


class Scripted(Section):
    answer: Any = None
    seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    cost_usd: float = Field(default=0, ge=0, allow_inf_nan=False)
    files: dict[str, str | None] = {}


class Replay:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._script: dict[str, list[Scripted]] = {}
        for key, entries in read_mapping(path, "replay script", MAX_SCRIPT_BYTES).items():
            if (role := key.partition(":")[0]) not in known_roles():
                raise GauntletError(f"Unknown role {role!r} in {path}.", suggest(role, known_roles()))
            if not (isinstance(entries, list) and entries):
                raise GauntletError(f"{key!r} in {path} is not a list of entries.", "Give it at least one.")
            self._script[key] = [validated(Scripted, entry, f"{key!r} of {path}") for entry in entries]

    async def run(self, request: Request, model: str, meter: Meter) -> object:
        entry = self._entry(request.step)
        meter.cost_usd = 0
        await asyncio.sleep(entry.seconds)
        for name, content in entry.files.items():
            meter.show(f"{'delete' if content is None else 'write'} {name}")
            try:
                _write(inside(request.worktree, name), content)
            except (ValueError, IsADirectoryError, NotADirectoryError, FileExistsError) as error:
                raise GauntletError(f"{self._path} cannot write {name}: {error}.", "Correct the script.") from None
        meter.cost_usd = entry.cost_usd
        return entry.answer

    def _entry(self, step: Step) -> Scripted:
        entries = self._script.get(step.name) or self._script.get(step.role)
        if not entries:
            raise GauntletError(f"{self._path} has no answer for {step.name}.", f'Add a "{step.name}" key.')
        return entries[min(step.attempt, len(entries)) - 1]


def _write(path: Path, content: str | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace"))
