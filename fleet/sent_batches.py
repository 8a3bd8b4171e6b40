"""The batches that this user has sent from this machine."""

import json
from pathlib import Path

from gauntlet.core.files import write_atomically
from gauntlet.core.paths import state_folder
from gauntlet.core.status import GauntletError
from gauntlet.core.text import command_line
from gauntlet.fleet.jobs import Submitted


def batch_folder(batch: str) -> Path:
    return state_folder() / "batches" / batch


def remember_options(batch: str, words: list[str]) -> None:
    """Keep the options with which a batch was begun, for the command that resumes it."""
    write_atomically(batch_folder(batch) / "options.json", json.dumps(words))


def resume_command(batch: str, jobs_file: Path | None) -> str:
    """Without `jobs_file`, the batch must be one that this user sent from this machine."""
    path = jobs_file.resolve() if jobs_file else _record_of(batch).file
    remembered = batch_folder(batch) / "options.json"
    options = json.loads(remembered.read_bytes()) if remembered.exists() else []
    return command_line("gauntlet", "submit", str(path), "--resume", *options)


def sent_batches() -> list[Submitted]:
    """Newest first."""
    files = sorted(state_folder().glob("batches/*/batch.json"), key=lambda file: -file.stat().st_mtime)
    return [Submitted.model_validate_json(file.read_bytes()) for file in files]


def state_address_of(batch: str) -> str:
    return _record_of(batch).state


def _record_of(batch: str) -> Submitted:
    for record in sent_batches():
        if record.id == batch:
            return record
    raise GauntletError(f"You have sent no {batch!r:.80}.", "`gauntlet status` lists your batches.")
