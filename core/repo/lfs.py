"""Git LFS: finding the content that a pointer stands for, and keeping what authors add until it is delivered."""

import re
import shutil
import uuid
from pathlib import Path

from gauntlet.core.repo.checkout import Checkout

LFS = "lfs"
"""The name of its filter."""
_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:(?P<id>[0-9a-f]{64})\r?\n")


def content_id(pointer: bytes) -> str | None:
    """Return the id that a pointer file holds, or None if this is not one."""
    match = _POINTER.match(pointer)
    return match["id"].decode() if match else None


def has_lfs_content(checkout: Checkout) -> bool:
    return checkout.git_dir is not None and any(_objects_folder(checkout).glob("*/*/*"))


def _objects_folder(checkout: Checkout) -> Path:
    assert checkout.git_dir
    return checkout.git_dir / (checkout.config.get("lfs.storage") or "lfs") / "objects"


class LfsContent:
    def __init__(self, checkout: Checkout, own_folder: Path) -> None:
        self._checkout = checkout
        self._own_folder = own_folder

    @property
    def exists(self) -> bool:
        """Whether there is any content to be found."""
        return has_lfs_content(self._checkout) or self._own_folder.is_dir()

    def find(self, pointer: bytes) -> Path | None:
        """Return the file that a pointer stands for. None if it is no pointer, or the content was never fetched."""
        name = content_id(pointer)
        if name is None or self._checkout.git_dir is None:
            return None
        return next((file for file in (self._users_file(name), self._own_folder / name) if file.is_file()), None)

    def keep(self, pointer: bytes) -> None:
        """Copy content that an author added. No commit of the user's names it yet, so `git lfs prune` deletes it."""
        name = content_id(pointer)
        if name and self._users_file(name).is_file():
            _copy_once(self._users_file(name), self._own_folder / name)

    def restore(self) -> None:
        """Put back in the user's repository any kept content that has been pruned from it."""
        for kept in self._own_folder.glob("[0-9a-f]*"):
            _copy_once(kept, self._users_file(kept.name))

    def _users_file(self, name: str) -> Path:
        return _objects_folder(self._checkout) / name[:2] / name[2:4] / name


def _copy_once(source: Path, target: Path) -> None:
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}")
    try:
        shutil.copyfile(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
