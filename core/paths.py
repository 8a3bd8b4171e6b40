"""Where Gauntlet's own files are."""

import os
from pathlib import Path

import platformdirs

SHIPPED = Path(__file__).resolve().parent.parent


def config_folder() -> Path:
    """The user's config.json and custom rounds."""
    return _named("GAUNTLET_HOME") or platformdirs.user_config_path("gauntlet", appauthor=False)


def state_folder() -> Path:
    """Lessons, sandbox grants and the list of runs."""
    return _named("GAUNTLET_HOME") or platformdirs.user_state_path("gauntlet", appauthor=False)


def cache_folder() -> Path:
    """Dependency environments and verdicts: anything that is safe to delete."""
    if home := _named("GAUNTLET_HOME"):
        return _named("GAUNTLET_CACHE") or home / "cache"
    return _named("GAUNTLET_CACHE") or platformdirs.user_cache_path("gauntlet", appauthor=False)


def _named(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None
