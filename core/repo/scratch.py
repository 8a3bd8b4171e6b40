"""The temporary folder that holds one command's worktrees."""

import contextlib
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from gauntlet.core.files import remove
from gauntlet.core.sandbox.mounts import WORK_PREFIX


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a private folder, and delete it afterwards. Those that dead commands left are cleared first."""
    temporary = Path(tempfile.gettempdir()).resolve()
    for stale in temporary.glob(f"{WORK_PREFIX}*/"):
        with contextlib.suppress(Timeout, OSError), _owning(stale):
            pass
    folder = temporary / f"{WORK_PREFIX}{uuid.uuid4().hex[:12]}"
    with _owning(folder):
        folder.mkdir(mode=0o700)
        yield folder


@contextlib.contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Lock a folder, and delete it on the way out. It is locked before it is made, so a free lock means no owner."""
    lock = folder.with_name(f".{folder.name}.lock")
    with FileLock(lock, timeout=0, mode=0o600):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                remove(folder)
    with contextlib.suppress(OSError):
        lock.unlink()
