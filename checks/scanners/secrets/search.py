"""What counts as a secret for this user: what the rules find, and the user's own keys, less what the user allows."""

import re
from collections.abc import Iterable, Iterator

from gauntlet.checks.scanners.secrets.filters import is_placeholder
from gauntlet.checks.scanners.secrets.randomness import looks_random
from gauntlet.core.status import GauntletError

MIN_LITERAL = 12
"""A shorter value, such as the `ollama` that a local server takes for a key, would turn up in ordinary text."""

_SECRET_NAME = re.compile(
    r"(?!.*(PUBLI|CACHE_KEY|GPG_KEY|PROJECT_KEY)).*(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?)(_\d+)?$",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"""^\W*(?:export )?(\w+)["']?[ \t]*[:=][ \t]*["']?([^\s"']+)""", re.MULTILINE)


def _cannot_run(error: Exception) -> GauntletError:
    return GauntletError(
        f"The secret scanner cannot run: {error}.", "Reinstall Gauntlet; nothing is delivered without a scan."
    )


def _own_values(variables: Iterable[tuple[str, str]], keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name, value in ((name, value.strip()) for name, value in variables):
        if len(value) < MIN_LITERAL:
            continue
        chosen = bool(re.search(r"\d", value)) and not is_placeholder(value)
        is_path = re.fullmatch(r"[~.]*(/[\w.-]+){2,}", value)
        if name in keys or (_SECRET_NAME.match(name) and ((chosen and not is_path) or looks_random(value))):
            yield value, name


def _is_distinctive(value: str) -> bool:
    return len(value) >= MIN_LITERAL and looks_random(value)
