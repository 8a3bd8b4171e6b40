"""The batches that this user has sent from this machine. Each has a folder in the user's state folder."""

import json
from pathlib import Path

from gauntlet.core.files import write_atomically
from gauntlet.core.paths import state_folder
from gauntlet.core.records.base import Record
from gauntlet.core.status import GauntletError
from gauntlet.core.text import command_line
from gauntlet.fleet.jobs import Manifest

_RECORD_FILE = "batch.json"
_OPTIONS_FILE = "options.json"


class SentBatch(Record):
    """What the user's machine remembers of a batch that it sent."""

    id: str
    state: str
    file: str
    jobs: int


def batch_folder(batch_id: str) -> Path:
    return state_folder() / "batches" / batch_id


def remember_batch(manifest: Manifest, jobs_file: Path) -> None:
    record = SentBatch(id=manifest.id, state=manifest.state, file=str(jobs_file), jobs=len(manifest.jobs))
    write_atomically(batch_folder(manifest.id) / _RECORD_FILE, record.model_dump_json())


def remember_options(batch_id: str, words: list[str]) -> None:
    """Keep the options with which a batch was begun, for the command that resumes it."""
    write_atomically(batch_folder(batch_id) / _OPTIONS_FILE, json.dumps(words))


def sent_batches() -> list[SentBatch]:
    """Return the batches that were sent, newest first."""
    files = state_folder().glob(f"batches/*/{_RECORD_FILE}")
    newest_first = sorted(files, key=lambda file: file.stat().st_mtime, reverse=True)
    return [SentBatch.model_validate_json(file.read_bytes()) for file in newest_first]


def state_address_of(batch_id: str) -> str:
    """Return the address of the state remote that a batch was sent to."""
    return _find(batch_id).state


def resume_command(batch_id: str, jobs_file: Path | None) -> str:
    """Return the command that resumes a batch. Without `jobs_file`, it names the file that the batch was sent from."""
    path = jobs_file.resolve() if jobs_file else _find(batch_id).file
    options = []
    options_file = batch_folder(batch_id) / _OPTIONS_FILE
    if options_file.exists():
        options = json.loads(options_file.read_bytes())
    return command_line("gauntlet", "submit", str(path), "--resume", *options)


def _find(batch_id: str) -> SentBatch:
    for batch in sent_batches():
        if batch.id == batch_id:
            return batch
    raise GauntletError(f"You have sent no {batch_id!r:.80}.", "`gauntlet status` lists your batches.")
