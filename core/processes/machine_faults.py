"""Telling a fault of the machine, such as a full disk, from a fault of the code.

A machine fault ends the run as an error, so it is never journalled as a verdict and buys no fix. A test may print any
words it likes, so words alone prove nothing: the machine itself must show the shortage.
"""

import contextlib
import errno
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from gauntlet.core.processes.supervisor.measure import MB
from gauntlet.core.status import GauntletError

FULL = MB
"""With less room than this, a disk is full."""
LOW = 128 * MB
"""A program can use this much up, and give it back before anyone looks."""
AGAIN = "Then resume, or run the command again."

_FAILED_WRITE = re.compile("unable to write|write error|No space left")
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
_REMEDIES = {
    errno.ENOSPC: "Free some disk space.",
    errno.EDQUOT: "Free some disk space, or have your quota raised.",
    errno.EFBIG: "Raise `ulimit -f`.",
    errno.ENOMEM: "Close other programs, or give the machine more memory.",
    errno.EMFILE: "Raise `ulimit -n`.",
    errno.ENFILE: "Close other programs, or raise the system's limit on open files.",
    errno.EAGAIN: "Close other programs, or raise `ulimit -u` or the container's limit on processes.",
}


class MachineFault(GauntletError):
    """The machine ran short of something. That says nothing about the code."""


def shortage(cause: str, number: int) -> MachineFault:
    """The fault with this cause, and the remedy for this errno."""
    return MachineFault(cause, f"{_REMEDIES[number]} {AGAIN}")


def raise_if_shortage(error: OSError) -> None:
    if error.errno in _REMEDIES:
        where = f" ({error.filename})" if error.filename else ""
        raise shortage(f"This machine ran short: {error.strerror}{where}.", error.errno) from error


@contextlib.contextmanager
def naming_shortages(*folders: Path) -> Iterator[None]:
    """Give Gauntlet's own failure its cause and remedy, if the machine ran short or one of the folders is full."""
    try:
        yield
    except MachineFault:
        raise
    except (OSError, GauntletError) as error:
        require_room(folders)
        if isinstance(error, OSError):
            if error.errno in _DISK_ERRORS:
                require_room([_cache_folder()])
            raise_if_shortage(error)
        elif _FAILED_WRITE.search(str(error)):
            # git deletes a file that it could not finish, which makes room again.
            for folder in folders:
                if (room := shutil.disk_usage(folder).free) < LOW:
                    raise disk_fault(folder, f"its disk has only {room // MB} MB free") from error
        raise


def require_room(folders: Iterable[Path], size: int = FULL) -> None:
    """Raise unless each folder takes a file of this size. Only a write shows a quota, or a lack of inodes."""
    for folder in folders:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                for _ in range(size // MB):
                    file.write(bytes(MB))
        except OSError as error:
            if error.errno in _DISK_ERRORS:
                raise disk_fault(folder, str(error.strerror)) from None


def disk_fault(folder: Path, problem: str) -> MachineFault:
    cache = _cache_folder()
    temporary = Path(tempfile.gettempdir()).resolve()
    if folder.is_relative_to(cache):
        place = f"Gauntlet's cache, {cache}"
        remedy = "Make room there, or set GAUNTLET_CACHE to a folder on another disk. The cache is safe to delete."
    elif folder.is_relative_to(temporary):
        place = f"the temporary folder, {temporary}"
        remedy = "Make room there, or set TMPDIR to a folder on another disk."
    else:
        place = str(folder)
        remedy = "Make room there."
    return MachineFault(f"Cannot write to {place}: {problem}.", f"{remedy} {AGAIN}")


def _cache_folder() -> Path:
    from gauntlet.core.paths import (
        cache_folder,
    )  # process.py imports this file, and needs nothing but the standard library.

    return cache_folder()
