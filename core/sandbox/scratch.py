"""Makes a command's private home and temporary folders on disk, where bubblewrap is not there to make them."""

import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gauntlet.core.sandbox.mounts import HOME_NAME

TEMP_NAME = "tmp"


def make_scratch(dotfiles: Mapping[str, Path]) -> Path:
    """Make a new folder that holds HOME_NAME, with the dotfiles in it, and TEMP_NAME. The caller deletes it."""
    # The usual folder on macOS has so long a name that a Unix socket's address would not fit under it.
    parent = "/tmp" if sys.platform == "darwin" else None
    scratch = Path(tempfile.mkdtemp(prefix="gauntlet-", dir=parent)).resolve()
    (scratch / HOME_NAME).mkdir()
    (scratch / TEMP_NAME).mkdir()
    for name, source in outermost(dotfiles).items():
        target = scratch / HOME_NAME / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.name != "nt":
            target.symlink_to(source)
        elif source.is_file():  # On Windows, making a link takes a privilege.
            shutil.copyfile(source, target)
    return scratch


def outermost(dotfiles: Mapping[str, Path]) -> dict[str, Path]:
    """Return the dotfiles that lie inside none of the others. A link to a folder shows all that is in it."""
    names = set(map(Path, dotfiles))
    return {name: file for name, file in dotfiles.items() if names.isdisjoint(Path(name).parents)}
