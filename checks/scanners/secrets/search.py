"""What counts as a secret for this user: what the rules find, and the user's own keys, less what the user allows."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from gauntlet.checks.scanners.secrets.detector import Detector
from gauntlet.checks.scanners.secrets.filters import is_placeholder
from gauntlet.checks.scanners.secrets.hits import Hit, fingerprint, occurrences
from gauntlet.checks.scanners.secrets.randomness import looks_random
from gauntlet.core.settings import Settings
from gauntlet.core.status import GauntletError

MIN_SECRET_LENGTH = 12
"""A shorter value, such as the `ollama` that a local server takes for a key, would turn up in ordinary text."""
_MAX_CARRIED_FILE_BYTES = 100_000

_SECRET_VARIABLE = re.compile(
    r"""
    (?! .* (PUBLI|CACHE_KEY|GPG_KEY|PROJECT_KEY) )
    .* (KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?) (_\d+)? $      # DEPLOY_TOKEN, API_KEY_2
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The name and the value in `export NAME=value`, `NAME: value` or `"NAME": "value"`.
_ASSIGNMENT = re.compile(r"""^\W*(?:export )?(\w+)["']?[ \t]*[:=][ \t]*["']?([^\s"']+)""", re.MULTILINE)
_FILE_PATH = re.compile(r"[~.]*(/[\w.-]+){2,}")  # ~/.ssh/id_ed25519


class SecretSearch:
    """Finds secrets in bytes. `carried` are the user's ignored files, such as `.env`, that commands may read."""

    def __init__(self, settings: Settings, carried: Sequence[Path]) -> None:
        self._allowed = frozenset(settings.secrets.allow)
        self._carried = carried
        self._user_secrets = _secrets_in_environment(settings)
        """Each of the user's own secrets, with the variable or file that it came from."""
        self._detector: Detector | None = None
        self._lock = threading.Lock()

    def load(self) -> Detector:
        """Load the rules and read the carried files, on the first call only."""
        with self._lock:
            if self._detector is None:
                try:
                    detector = Detector()
                except (ImportError, OSError, RuntimeError, ValueError) as error:
                    raise _cannot_run(error) from None
                for file in _small_files(self._carried):
                    self._learn_secrets_in(file, detector)
                self._detector = detector
            return self._detector

    def find(self, data: bytes, path: str = "") -> list[Hit]:
        """Return each secret in the data once, in order. Some rules need the file's `path`."""
        try:
            hits = list(self.load().find(data, path))
        except (RuntimeError, ValueError) as error:
            raise _cannot_run(error) from None
        hits += self._find_user_secrets(data)
        return [hit for hit in _widest(hits) if not self.is_allowed(hit.value)]

    def is_allowed(self, value: str) -> bool:
        """Return whether the user has said that this value is no secret."""
        if not self._allowed:
            return False  # The usual case, which need not pay for the slow hash.
        return fingerprint(value) in self._allowed

    def _learn_secrets_in(self, file: Path, detector: Detector) -> None:
        text = file.read_text("utf-8-sig", "replace")
        for name, value in _ASSIGNMENT.findall(text):
            if _holds_secret(name, value):
                self._user_secrets[value] = name
        found = [hit.value for hit in detector.find(text.encode()) if is_distinctive(hit.value)]
        # A variable's name says more than the file's, so it wins.
        self._user_secrets = dict.fromkeys(found, f"a secret in {file.name}") | self._user_secrets

    def _find_user_secrets(self, data: bytes) -> Iterator[Hit]:
        for value, source in self._user_secrets.items():
            line = 1
            counted_to = 0
            for start, end in occurrences(value, data):
                line += data.count(b"\n", counted_to, start)
                counted_to = start
                yield Hit(f"the value of {source}", value, line, start, end)


def is_distinctive(value: str) -> bool:
    """Return whether a value is so long and random that it can be searched for without its surroundings."""
    return len(value) >= MIN_SECRET_LENGTH and looks_random(value)


def _secrets_in_environment(settings: Settings) -> dict[str, str]:
    """Return each secret value with its variable's name. A model's key counts whatever it looks like."""
    key_variables = settings.key_variables()
    secrets = {}
    for name, untrimmed in os.environ.items():
        value = untrimmed.strip()
        is_model_key = name in key_variables and len(value) >= MIN_SECRET_LENGTH
        if is_model_key or _holds_secret(name, value):
            secrets[value] = name
    return secrets


def _holds_secret(name: str, value: str) -> bool:
    """Return whether a variable is named like a secret, and has a value that is random or is like a password."""
    if len(value) < MIN_SECRET_LENGTH or not _SECRET_VARIABLE.match(name):
        return False
    if looks_random(value):
        return True
    has_digit = bool(re.search(r"\d", value))
    return has_digit and not is_placeholder(value) and not _FILE_PATH.fullmatch(value)


def _widest(hits: list[Hit]) -> list[Hit]:
    """Drop each hit that lies inside another.

    Rules overlap and disagree on where a value ends, but one secret must have one fingerprint. Between equal spans, a
    provider's rule wins over a general one such as `assigned-secret`.
    """
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end, hit.kind.endswith("-secret"))):
        if kept and hit.end <= kept[-1].end and hit.value in kept[-1].value:
            continue
        kept.append(hit)
    return kept


def _small_files(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the small files that are among the paths, or directly inside them."""
    for path in paths:
        files = path.iterdir() if path.is_dir() else [path]
        for file in files:
            if file.is_file() and file.stat().st_size < _MAX_CARRIED_FILE_BYTES:
                yield file


def _cannot_run(error: Exception) -> GauntletError:
    return GauntletError(
        f"The secret scanner cannot run: {error}.", "Reinstall Gauntlet; nothing is delivered without a scan."
    )
