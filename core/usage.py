"""Measuring the memory, processes and disk that a command takes.

The supervisor loads this file by itself, so it imports only what is built into Python.
"""

import os
import stat

MB = 1_000_000
BLOCK = 4096


def bytes_under(folder: str, since: float = 0) -> int:
    """The room taken by the files in a folder that changed at or after the time `since`. No link is followed."""
    total = 0
    linked = set()
    waiting = [folder]
    while waiting:
        for path, about in _listing(waiting.pop()):
            if stat.S_ISDIR(about.st_mode):
                waiting.append(path)
            elif about.st_nlink > 1:
                if about.st_ino in linked:
                    continue
                linked.add(about.st_ino)
            if about.st_ctime >= since:
                total += _room_taken(about)
    return total


def _listing(folder: str) -> list[tuple[str, os.stat_result]]:
    """What can be seen of a folder whose files may come and go meanwhile."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return []
    found = []
    for entry in entries:
        try:
            found.append((entry.path, entry.stat(follow_symlinks=False)))
        except OSError:
            continue
    return found


def _room_taken(about: os.stat_result) -> int:
    # By blocks, since a sparse file takes less than its size. Even an empty file takes an inode.
    size: int = about.st_blocks * 512 if hasattr(about, "st_blocks") else about.st_size
    return max(size, BLOCK)
