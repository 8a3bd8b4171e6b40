"""Where Gauntlet's own files are."""

import contextlib
import os
import stat
from pathlib import Path

import platformdirs

SHIPPED = Path(__file__).resolve().parent.parent

_CACHE_FOLDERS = ("analyzers", "builds", "environments", "results", "secret-rules", "usage", "uv")
_STATE_FOLDERS = ("batches", "folders", "grants", "receipts", "runs")
_STATE_FILES = ("lessons.json", "lessons.lock", "no-sandbox")
# GAUNTLET_HOME puts these in the state folder too.
_BESIDE_STATE = ("cache", "config.json", "rounds")


def config_folder() -> Path:
    """The user's config.json and custom rounds."""
    return _named("GAUNTLET_HOME") or platformdirs.user_config_path("gauntlet", appauthor=False)


def state_folder() -> Path:
    """Lessons, sandbox grants, receipts and the list of runs. Only the user can read them."""
    folder = _named("GAUNTLET_HOME") or platformdirs.user_state_path("gauntlet", appauthor=False)
    _keep_private(folder, _STATE_FOLDERS, _STATE_FILES, _BESIDE_STATE)
    return folder


def cache_folder() -> Path:
    """Dependency environments and verdicts: anything that is safe to delete. Only the user can read them."""
    if named := _named("GAUNTLET_CACHE"):
        folder = named
    elif _named("GAUNTLET_HOME"):
        folder = state_folder() / "cache"
    else:
        folder = platformdirs.user_cache_path("gauntlet", appauthor=False)
    _keep_private(folder, _CACHE_FOLDERS)
    return folder


def _named(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None


def _keep_private(
    folder: Path, subfolders: tuple[str, ...], files: tuple[str, ...] = (), beside: tuple[str, ...] = ()
) -> None:
    """Make the folder, and close it to other users.

    A variable may name a folder that other things use too, such as /tmp. There, only what is Gauntlet's is closed.
    """
    # A folder that cannot be made is reported by whatever first needs to write in it.
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = folder.stat().st_mode
        if os.name == "nt" or not mode & (stat.S_IRWXG | stat.S_IRWXO):
            return
        names = {entry.name for entry in folder.iterdir()}
        if names <= {*subfolders, *files, *beside} and not mode & stat.S_ISVTX:
            with contextlib.suppress(PermissionError):  # It may be a volume that someone else owns.
                folder.chmod(0o700)
                return
        for name in subfolders:
            (folder / name).mkdir(mode=0o700, exist_ok=True)
        for name in (*subfolders, *names.intersection(files)):
            path = folder / name
            if not path.is_symlink():  # In a shared folder, anyone could have made it.
                path.chmod(path.stat().st_mode & stat.S_IRWXU)
