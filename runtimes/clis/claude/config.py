"""Finds and reads Claude Code's settings files."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gauntlet.core.files import read_text
from gauntlet.core.status import GauntletError
from gauntlet.runtimes.api.anthropic_api import URL_VARIABLE
from gauntlet.runtimes.schemas import Json

CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "Claude Platform on AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Claude Platform on Google Cloud",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
}
PROVIDER_SETTING = re.compile("|".join([*CLOUDS, URL_VARIABLE, "apiKeyHelper"]))
# The global file also holds the history of every project.
MAX_SETTINGS_CHARACTERS = 100_000_000


class UnreadableSettings(Exception):
    """A settings file that may name a provider, and cannot be parsed."""


def _variables(settings: Json) -> dict[str, str]:
    given = settings.get("env")
    if not isinstance(given, dict):
        return {}
    # Claude Code takes 1 and true as well as "1".
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}


def _read(path: Path) -> Json:
    """Read a settings file. One that is broken matters only if it may name a provider."""
    try:
        if not path.is_file():
            return {}
        text = read_text(path, "settings file", MAX_SETTINGS_CHARACTERS)
    except (GauntletError, OSError) as error:
        raise UnreadableSettings(str(error).rstrip(".")) from None
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        if PROVIDER_SETTING.search(text):
            raise UnreadableSettings(f"{path} is not valid JSON ({error}); correct it") from None
        return {}
    return settings if isinstance(settings, dict) else {}


def _user_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")


def _global_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


def _project_files(project: Path) -> Iterator[Path]:
    """The settings files in a folder, and above it as far as the root of its repository."""
    folders = [project, *project.parents]
    root = next((folder for folder in folders if os.path.lexists(folder / ".git")), project)
    for folder in folders[: folders.index(root) + 1]:
        if folder.resolve() != Path.home().resolve():
            yield folder / ".claude" / "settings.local.json"
            yield folder / ".claude" / "settings.json"
