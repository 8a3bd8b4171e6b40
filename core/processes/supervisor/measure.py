"""Measuring the memory, processes and disk that a command takes.

The supervisor loads this file by itself, so it imports only what is built into Python.
"""

# ruff: noqa: PTH116, PTH123, PTH208

import os
import stat
import sys

MB = 1_000_000
BLOCK = 4096
_INODE_IN_MEMORY = 1024


class Process:
    def __init__(self, pid: int, memory: int, threads: int) -> None:
        self.pid = pid
        self.memory = memory
        """In bytes that are really in use. Address space that is only reserved, as Node, Go and the JVM do, is free."""
        self.threads = threads


def descendants(root: int, most: int) -> list[Process]:
    """The processes below `root`, parents first. The search may end once it has found more than `most`."""
    if sys.platform == "linux" and os.access(f"/proc/{root}/task/{root}/children", os.R_OK):
        return _from_proc(root, most)
    return descendants_by_ps(root)


def _from_proc(root: int, most: int) -> list[Process]:
    found: list[Process] = []
    pids = _children(root)
    for pid in pids:
        if len(found) > most:
            break
        status = _numbers(f"/proc/{pid}/status")
        # Mapped files are left out, since the system can drop them. Swap counts, or swapping would hide growth.
        resident = status.get(b"RssAnon", status.get(b"VmRSS", 0)) + status.get(b"RssShmem", 0)
        if status:
            found.append(Process(pid, (resident + status.get(b"VmSwap", 0)) * 1024, status.get(b"Threads", 1)))
            pids += _children(pid)
    return found


def _children(pid: int) -> list[int]:
    children: list[int] = []
    for thread in _names(f"/proc/{pid}/task"):
        children += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return children


def descendants_by_ps(root: int) -> list[Process]:
    """For macOS. It sees no threads, and no process whose parent has gone."""
    children: dict[int, list[Process]] = {}
    with os.popen("exec /bin/ps -A -o pid= -o ppid= -o rss= 2>/dev/null") as table:
        for row in table:
            pid, parent, resident = map(int, row.split())
            children.setdefault(parent, []).append(Process(pid, resident * 1024, 1))
    found = children.pop(root, [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def fair_share(process: Process) -> int:
    """Its memory, with each page divided among the processes that share it, as forked workers do. Slow to read."""
    shares = _numbers(f"/proc/{process.pid}/smaps_rollup")
    if b"Pss" not in shares:
        return process.memory
    resident = shares.get(b"Pss_Anon", shares[b"Pss"]) + shares.get(b"Pss_Shmem", 0)
    return (resident + shares.get(b"SwapPss", 0)) * 1024


def memory_mounts(pid: int) -> dict[bytes, bytes]:
    """Where a process has writable tmpfs mounts, by device."""
    mounts = {}
    for line in _read(f"/proc/{pid}/mountinfo").splitlines():
        if b" - tmpfs " in line:
            _, _, device, _, place, options, *_ = line.split()
            if options.startswith(b"rw"):
                mounts[device] = place
    return mounts


def private_folders(processes: list[Process], outside: set[bytes]) -> "list[os.statvfs_result]":
    """The in-memory file systems that the sandbox made: its /tmp, home, /dev/shm, root and the like.

    `outside` has the devices that are the machine's own.
    """
    for process in processes[:5]:  # The first few build the sandbox, and the next is in it.
        found = []
        for device, place in memory_mounts(process.pid).items():
            if device in outside:
                continue
            # The kernel writes a space in a name as \040.
            name = place.decode("unicode_escape").encode("latin-1")
            if volume := volume_of(b"/proc/%d/root%s" % (process.pid, name)):
                found.append(volume)
        if found:
            return found
    return []


def held_in(volume: "os.statvfs_result") -> int:
    """The memory that the files of a tmpfs take."""
    return (volume.f_blocks - volume.f_bfree) * volume.f_frsize + (volume.f_files - volume.f_ffree) * _INODE_IN_MEMORY


def volume_of(folder: str | bytes) -> "os.statvfs_result | None":
    try:
        volume = os.statvfs(folder)
    except OSError:
        return None
    return volume if volume.f_blocks else None  # Some file systems give no figures.


def room_on(volume: "os.statvfs_result") -> int:
    """The bytes that this user can still write."""
    if volume.f_files and not volume.f_ffree:
        return 0
    blocks = volume.f_bfree if os.geteuid() == 0 else volume.f_bavail
    return blocks * volume.f_frsize


def bytes_unlinked(processes: list[Process], devices: set[int]) -> int:
    """The room taken on these devices by files that are open and have no name, as temporary files often are."""
    sizes = {}
    for process in processes:
        for number in _names(f"/proc/{process.pid}/fd"):
            try:
                about = os.stat(f"/proc/{process.pid}/fd/{number}")
            except OSError:
                continue
            if not about.st_nlink and about.st_dev in devices:
                sizes[about.st_dev, about.st_ino] = _room_taken(about)
    return sum(sizes.values())


def tasks_on_machine() -> int | None:
    """All processes and threads, where Linux says."""
    fields = _read("/proc/loadavg").split()
    return int(fields[3].partition(b"/")[2]) if len(fields) > 3 else None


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


def _numbers(file: str) -> dict[bytes, int]:
    """The lines like `VmRSS: 1234 kB` of a file in /proc."""
    numbers = {}
    for words in map(bytes.split, _read(file).splitlines()):
        if len(words) > 1 and words[1].isdigit():
            numbers[words[0].rstrip(b":")] = int(words[1])
    return numbers


def _read(file: str) -> bytes:
    """Empty if its process has gone."""
    try:
        with open(file, "rb", buffering=0) as content:
            return content.read()
    except OSError:
        return b""


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
