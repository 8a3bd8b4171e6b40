"""What is shown and kept of a crash: its traceback, with any secret taken out, and a log to send with it."""

import os
import platform
import tempfile
import traceback
from pathlib import Path

from gauntlet import __version__
from gauntlet.core.debug_log import LOG_NOTE, as_entry, stamped

CRASH_LOG = "crash.log"
MAX_LOG_CHARACTERS = 100_000


def describe_crash(error: Exception) -> tuple[str, list[str]]:
    """Return an exception's traceback and its notes, both redacted.

    If the scanner cannot run, any text in the exception may be a secret. Only its frames, its type and the engine's
    note are returned then.
    """
    notes = [str(note) for note in getattr(error, "__notes__", ())]
    try:
        trace, *redacted_notes = _redact(["".join(traceback.format_exception(error)), *notes])
    except Exception:  # Whatever caused the crash may break the scanner too.
        return _frames_and_type(error), [note for note in notes if note.startswith(LOG_NOTE)]
    return trace, redacted_notes


def _redact(texts: list[str]) -> list[str]:
    # Imported here, so that a broken install is caught like any other failure of the scanner.
    from gauntlet.checks.scanners.secrets import SecretScanner
    from gauntlet.core.config import load_settings

    return SecretScanner(load_settings()).redact(texts)


def _frames_and_type(error: Exception) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    return (
        f"Traceback (most recent call last):\n{frames}"
        f"{type(error).__name__} (its message is left out, since the secret scanner could not run)\n"
    )


def log_crash(trace: str) -> str:
    """Write a redacted traceback to crash.log, in place of the last. Return a sentence that says where, or why not."""
    from gauntlet.core.paths import state_folder

    versions = f"Gauntlet {__version__}, Python {platform.python_version()}, {platform.platform()}"
    text = as_entry(stamped(f"{versions}\n{trace}"), MAX_LOG_CHARACTERS)
    try:
        path = state_folder() / CRASH_LOG
        _write_privately(path, text)
    except (OSError, RuntimeError) as error:  # pathlib raises RuntimeError for a home folder that it cannot find.
        return f"No log could be written: {error}"
    return f"{LOG_NOTE}{path}"


def _write_privately(path: Path, text: str) -> None:
    """Replace a file with one that only the user can read.

    GAUNTLET_HOME may name a folder that others use too. Renaming a new file follows no link that they left there.
    """
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
