"""jobs.yaml, checked and made into the manifest that workers read; and the list of this user's batches."""

import hashlib
import re
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from gauntlet.core.config import load_settings, validated
from gauntlet.core.files import parse_yaml, read_text
from gauntlet.core.records.base import Record
from gauntlet.core.settings import Amount, Section
from gauntlet.core.status import GauntletError

MAX_JOBS = 10_000
MAX_FILE_CHARACTERS = 3_000_000
MAX_ALIAS_CHARACTERS = 15_000_000
FILE_OPTIONS = ("config", "replay", "requirements_file")
_NUMBER_OPTIONS = ("--budget", "--jobs", "--max-iterations", "--allow-port")
_LOGIN = re.compile(r"(?i)https?://([^/]*@|.*\?)|\w+://[^/@]*:[^/]*@")


class Job(Section):
    repo: str | None = None
    args: list[Any] = Field(min_length=1)


class JobsFile(Section):
    state: str
    name: str | int | date = ""
    """Tells apart batches that are otherwise the same."""
    budget: Amount | None = None
    jobs: list[Job] = Field(min_length=1, fail_fast=True)


class Manifest(Record):
    """A batch. Its budgets may be raised, so they are no part of its id, and reach the workers through Temporal."""

    name: str
    state: str
    jobs: list[Job]
    files: dict[str, str]
    """The text of each file that travels with the batch, by the path that the arguments give."""
    budget: float | None = Field(default=None, exclude=True)
    caps: list[float | None] = Field(default=[], exclude=True)
    """Each job's own budget. Only a batch with no budget can leave one to the worker's settings, as None."""

    @property
    def id(self) -> str:
        return f"batch-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]}"


class Submitted(Record):
    id: str
    state: str
    file: str
    jobs: int


def read_jobs(path: Path, flags_of: Callable[[Job], Mapping[str, Any]]) -> Manifest:
    """`flags_of` parses a job's command line, and raises if the fleet cannot run it."""
    text = read_text(path, "jobs file", MAX_FILE_CHARACTERS)
    values = parse_yaml(text, f"The jobs file {path}", MAX_ALIAS_CHARACTERS)
    given = validated(JobsFile, values, str(path))
    if len(given.jobs) > MAX_JOBS:
        raise GauntletError(f"{path} has {len(given.jobs):,} jobs, over the limit of {MAX_JOBS:,}.", "Split it.")
    jobs = []
    caps = []
    files = {}

    @cache
    def cap_of(budget: float | None, config: Path | None = None) -> float | None:
        settings = load_settings(path.parent / config if config else {}, {"budget_usd": budget} if budget else {})
        return settings.budget_usd if budget or given.budget else None

    for number, listed in enumerate(given.jobs, 1):
        try:
            job = Job(repo=None if listed.repo is None else _address(listed.repo, path), args=_words(listed.args))
            flags = flags_of(job)
            for name in FILE_OPTIONS:
                for file in _travelling(flags.get(name)):
                    if file.as_posix() not in files:
                        files[file.as_posix()] = read_text(path.parent / file, f"file for --{name.replace('_', '-')}")
            caps.append(cap_of(flags.get("budget"), *_travelling(flags.get("config"))))
        except GauntletError as error:
            raise GauntletError(f"Job {number} in {path}: {error}") from None
        jobs.append(Job(repo=job.repo, args=_without_budget(job.args)) if flags.get("budget") else job)
    state = _address(given.state, path)
    return Manifest(name=str(given.name), state=state, jobs=jobs, files=files, budget=given.budget, caps=caps)


def _travelling(value: Path | tuple[Path, ...] | None) -> list[Path]:
    """The files of one option that go with the batch. An absolute path is read on the worker."""
    files = [value] if isinstance(value, Path) else value or ()
    return [file for file in files if not file.is_absolute()]


def with_files_at(flags: Mapping[str, Any], places: Mapping[str, Path]) -> dict[str, Any]:
    """A job's flags on a worker, where the files that travelled are at these places."""
    moved = dict(flags)
    for name in FILE_OPTIONS:
        value = flags.get(name)
        if isinstance(value, Path):
            moved[name] = places.get(value.as_posix(), value)
        elif value:
            moved[name] = tuple(places.get(file.as_posix(), file) for file in value)
    return moved


def _words(args: list[Any]) -> list[str]:
    """YAML reads 1.10, 007 and `no` as something else than was typed, so only a number's option may go unquoted."""
    for before, word in zip(["", *args], args, strict=False):
        if not (isinstance(word, str) or (type(word) in (int, float) and before in _NUMBER_OPTIONS)):
            raise GauntletError(f"YAML reads an argument as {type(word).__name__}, not as text.", "Put it in quotes.")
    # JSON writes an emoji as two escapes, which PyYAML does not join.
    return [str(word).encode("utf-16", "surrogatepass").decode("utf-16", "replace") for word in args]


def _without_budget(args: list[str]) -> list[str]:
    pairs = zip(["", *args], args, strict=False)
    return [word for before, word in pairs if "--budget" not in (before, word.partition("=")[0])]


def _address(text: str, jobs_file: Path) -> str:
    if _LOGIN.match(address := text.strip()):
        raise GauntletError("A git address holds a login.", "Leave it out, and use a credential helper or an SSH key.")
    if not address or address.startswith("-") or not address.isprintable():
        raise GauntletError(f"{text!r:.80} is not a git address.", "Give what you would give `git clone`.")
    is_remote = ":" in address.partition("/")[0]
    try:
        return address if is_remote else str((jobs_file.parent / Path(address).expanduser()).resolve())
    except RuntimeError as error:
        raise GauntletError(f"{text!r:.80} leads nowhere: {error}", "Give the whole path.") from None
