"""A run's debug log, which is open for as long as a session works on it."""

import contextlib
import platform
from collections.abc import Iterator

from gauntlet import __version__
from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.debug_log import LOG_NOTE, LogFile, log, log_error, logging_to
from gauntlet.core.status import Stop
from gauntlet.engine.state.folders import RunFolder


@contextlib.contextmanager
def run_log(folder: RunFolder, scanner: SecretScanner) -> Iterator[None]:
    """Send commands and tracebacks to the run's log. A crash is given a note that says where the log is."""
    with logging_to(LogFile(folder.log_file, scanner.redact).write):
        log(f"Gauntlet {__version__}, Python {platform.python_version()}, {platform.system()} {platform.release()}")
        try:
            yield
        except Exception as error:
            log_error(error)
            if not isinstance(error, Stop):
                error.add_note(f"{LOG_NOTE}{folder.log_file}")
            raise
