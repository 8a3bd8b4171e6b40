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

# The variable that switches each cloud on, and the cloud's name.
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "Claude Platform on AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Claude Platform on Google Cloud",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
}
# The name of any setting that chooses a provider, such as CLAUDE_CODE_USE_BEDROCK.
PROVIDER_SETTING = re.compile("|".join([*CLOUDS, URL_VARIABLE, "apiKeyHelper"]))
# The global file also holds the history of every project.
MAX_SETTINGS_CHARACTERS = 100_000_000


class UnreadableSettings(Exception):
    """A settings file that may name a provider, and cannot be parsed."""


def user_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")


def global_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


def project_files(project: Path) -> Iterator[Path]:
    """Yield the paths of the settings files in a folder, and above it as far as the root of its repository."""
    for folder in _folders_up_to_repository_root(project):
        if folder.resolve() != Path.home().resolve():  # Those are the user's own.
            yield folder / ".claude" / "settings.local.json"
            yield folder / ".claude" / "settings.json"


def read_settings(path: Path) -> Json:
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


def variables_in(settings: Json) -> dict[str, str]:
    """Return the environment variables that some settings set."""
    given = settings.get("env")
    if not isinstance(given, dict):
        return {}
    variables = {}
    for name, value in given.items():
        # Claude Code takes 1 and true as well as "1".
        variables[name] = value if isinstance(value, str) else json.dumps(value)
    return variables


def _folders_up_to_repository_root(project: Path) -> list[Path]:
    """List a folder and its parents, up to the one with `.git`. Outside a repository, that is the folder alone."""
    folders = []
    for folder in (project, *project.parents):
        folders.append(folder)
        if os.path.lexists(folder / ".git"):
            return folders
    return [project]
