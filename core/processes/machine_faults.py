"""MachineFault, the error for a machine that ran short of something, with the cause and remedy of each kind.

A machine fault ends the run as an error, so it is never journalled as a verdict and buys no fix. This file turns
Gauntlet's own failures into one. diagnosis.py does that for a project's command.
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

MIN_ROOM = MB
"""With fewer free bytes than this, a disk is full."""
LOW_ROOM = 128 * MB
"""A program can use this many bytes up, and give them back before anyone looks."""
THEN_RESUME = "Then resume, or run the command again."

_GIT_FAILED_TO_WRITE = re.compile("unable to write|write error|No space left")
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


def shortage(cause: str, error_number: int) -> MachineFault:
    """Return a fault with this cause, and the remedy for this errno."""
    return MachineFault(cause, f"{_REMEDIES[error_number]} {THEN_RESUME}")


def disk_fault(folder: Path, problem: str) -> MachineFault:
    """Return the fault for a folder that cannot be written, naming the variable that moves it if there is one."""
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
    return MachineFault(f"Cannot write to {place}: {problem}.", f"{remedy} {THEN_RESUME}")


def raise_if_shortage(error: OSError) -> None:
    """Raise MachineFault if the error says that the machine ran out of disk, memory, files or processes."""
    if error.errno in _REMEDIES:
        where = f" ({error.filename})" if error.filename else ""
        raise shortage(f"This machine ran short: {error.strerror}{where}.", error.errno) from error


@contextlib.contextmanager
def as_machine_faults(*folders: Path) -> Iterator[None]:
    """Turn a failure inside the block into a MachineFault, if the machine ran short or one of the folders is full."""
    try:
        yield
    except MachineFault:
        raise
    except OSError as error:
        require_room(folders)
        if error.errno in _DISK_ERRORS:
            require_room([_cache_folder()])
        raise_if_shortage(error)
        raise
    except GauntletError as error:
        require_room(folders)
        # git deletes a file that it could not finish, which makes a little room again.
        if _GIT_FAILED_TO_WRITE.search(str(error)):
            _raise_if_low_on_room(folders, error)
        raise


def require_room(folders: Iterable[Path], size: int = MIN_ROOM) -> None:
    """Raise MachineFault unless each folder takes a file of this size. Only a write shows a quota, or no inodes."""
    for folder in folders:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                for _ in range(size // MB):
                    file.write(bytes(MB))
        except OSError as error:
            if error.errno in _DISK_ERRORS:
                raise disk_fault(folder, str(error.strerror)) from None


def _raise_if_low_on_room(folders: Iterable[Path], cause: Exception) -> None:
    for folder in folders:
        room = shutil.disk_usage(folder).free
        if room < LOW_ROOM:
            raise disk_fault(folder, f"its disk has only {room // MB} MB free") from cause


def _cache_folder() -> Path:
    # Imported late, so that process.py, which imports this file, needs nothing but the standard library.
    from gauntlet.core.paths import cache_folder

    return cache_folder()
