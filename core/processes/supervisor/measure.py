"""Reads from the system how much memory, how many processes and how much disk are in use. It judges nothing."""

# ruff: noqa: PTH116, PTH123, PTH208

import os
import stat
import sys

MB = 1_000_000
BLOCK = 4096
IN_MEMORY = ""
"""Stands for the sandbox's own folders, where the name of a folder on disk would be."""

_KIB = 1024
_STAT_BLOCK = 512
_INODE_IN_MEMORY = 1024
_PROCESSES_TO_REACH_SANDBOX = 5
"""The first few processes build the sandbox, and the next one is inside it."""


class Process:
    def __init__(self, pid: int, memory: int, threads: int) -> None:
        self.pid = pid
        self.memory = memory
        """In bytes that are really in use. Address space that is only reserved, as Node, Go and the JVM do, is free."""
        self.threads = threads


def descendants(root: int, most: int) -> list[Process]:
    """Return the processes below `root`, parents first. The search may end once it has found more than `most`."""
    if sys.platform == "linux" and os.access(f"/proc/{root}/task/{root}/children", os.R_OK):
        return _descendants_by_proc(root, most)
    return descendants_by_ps(root)


def _descendants_by_proc(root: int, most: int) -> list[Process]:
    found: list[Process] = []
    queue = _children(root)
    for pid in queue:  # It grows as we go.
        if len(found) > most:
            break
        status = _read_numbers(f"/proc/{pid}/status")
        if not status:
            continue
        # Mapped files are left out, since the system can drop them. Swap counts, or swapping would hide growth.
        private = status.get(b"RssAnon", status.get(b"VmRSS", 0))
        kib = private + status.get(b"RssShmem", 0) + status.get(b"VmSwap", 0)
        found.append(Process(pid, kib * _KIB, status.get(b"Threads", 1)))
        queue += _children(pid)
    return found


def _children(pid: int) -> list[int]:
    children: list[int] = []
    for thread in _names_in(f"/proc/{pid}/task"):
        children += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return children


def descendants_by_ps(root: int) -> list[Process]:
    """Return the processes below `root` as macOS shows them: with no threads, and none whose parent has gone."""
    children: dict[int, list[Process]] = {}
    with os.popen("exec /bin/ps -A -o pid= -o ppid= -o rss= 2>/dev/null") as table:
        for row in table:
            pid, parent, resident_kib = map(int, row.split())
            children.setdefault(parent, []).append(Process(pid, resident_kib * _KIB, 1))
    found = children.pop(root, [])
    for process in found:  # It grows as we go.
        found += children.pop(process.pid, [])
    return found


def fair_share(process: Process) -> int:
    """Return its memory with each page divided among the processes that share it, as forked workers do. Slow."""
    shares = _read_numbers(f"/proc/{process.pid}/smaps_rollup")
    if b"Pss" not in shares:
        return process.memory
    private = shares.get(b"Pss_Anon", shares[b"Pss"])
    kib = private + shares.get(b"Pss_Shmem", 0) + shares.get(b"SwapPss", 0)
    return kib * _KIB


def tasks_on_machine() -> int | None:
    """Return the number of all processes and threads, where Linux says."""
    fields = _read("/proc/loadavg").split()  # 0.20 0.18 0.12 RUNNING/ALL 11206
    if len(fields) < 4:
        return None
    return int(fields[3].partition(b"/")[2])


def memory_mounts(pid: int) -> dict[bytes, bytes]:
    """Return where a process has writable tmpfs mounts, by device."""
    mounts = {}
    for line in _read(f"/proc/{pid}/mountinfo").splitlines():
        if b" - tmpfs " in line:
            _, _, device, _, mount_point, options, *_ = line.split()
            if options.startswith(b"rw"):
                mounts[device] = mount_point
    return mounts


def private_folders(processes: list[Process], machine_devices: set[bytes]) -> "list[os.statvfs_result]":
    """Return the in-memory file systems that the sandbox made: its /tmp, home, /dev/shm, root and the like."""
    for process in processes[:_PROCESSES_TO_REACH_SANDBOX]:
        found = []
        for device, mount_point in memory_mounts(process.pid).items():
            if device in machine_devices:
                continue
            # The kernel writes a space in a name as \040.
            name = mount_point.decode("unicode_escape").encode("latin-1")
            if volume := volume_of(b"/proc/%d/root%s" % (process.pid, name)):
                found.append(volume)
        if found:
            return found
    return []


def volume_of(folder: str | bytes) -> "os.statvfs_result | None":
    """Return the figures of a folder's file system, or None if it gives none."""
    try:
        volume = os.statvfs(folder)
    except OSError:
        return None
    return volume if volume.f_blocks else None


def held_in(volume: "os.statvfs_result") -> int:
    """Return the bytes of memory that the files of a tmpfs take."""
    used_blocks = volume.f_blocks - volume.f_bfree
    used_inodes = volume.f_files - volume.f_ffree
    return used_blocks * volume.f_frsize + used_inodes * _INODE_IN_MEMORY


def room_on(volume: "os.statvfs_result") -> int:
    """Return the bytes that this user can still write."""
    if volume.f_files and not volume.f_ffree:  # No inode is left.
        return 0
    if os.geteuid() == 0:  # Root may use the reserved blocks too.
        return volume.f_bfree * volume.f_frsize
    return volume.f_bavail * volume.f_frsize


def bytes_unlinked(processes: list[Process], devices: set[int]) -> int:
    """Return the room taken on these devices by files that are open and have no name, as temporary files often are."""
    sizes = {}
    for process in processes:
        for descriptor in _names_in(f"/proc/{process.pid}/fd"):
            try:
                status = os.stat(f"/proc/{process.pid}/fd/{descriptor}")
            except OSError:
                continue
            if status.st_nlink == 0 and status.st_dev in devices:
                sizes[status.st_dev, status.st_ino] = _room_taken(status)
    return sum(sizes.values())


def bytes_under(folder: str, since: float = 0) -> int:
    """Return the room taken by a folder's files that changed at or after the time `since`. No link is followed."""
    total = 0
    hard_linked = set()
    unvisited = [folder]
    while unvisited:
        for path, status in _entries_in(unvisited.pop()):
            if stat.S_ISDIR(status.st_mode):
                unvisited.append(path)
            elif status.st_nlink > 1:
                if status.st_ino in hard_linked:
                    continue
                hard_linked.add(status.st_ino)
            if status.st_ctime >= since:
                total += _room_taken(status)
    return total


def _room_taken(status: os.stat_result) -> int:
    size = status.st_size
    if hasattr(status, "st_blocks"):  # A sparse file takes less than its size. Windows does not say how much.
        size = status.st_blocks * _STAT_BLOCK
    return max(size, BLOCK)  # Even an empty file takes an inode.


def _entries_in(folder: str) -> list[tuple[str, os.stat_result]]:
    """Return the path and status of what can be seen in a folder, whose files may come and go meanwhile."""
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


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _read_numbers(file: str) -> dict[bytes, int]:
    """Return the numbers on lines like `VmRSS: 1234 kB`, by name."""
    numbers = {}
    for line in _read(file).splitlines():
        words = line.split()
        if len(words) > 1 and words[1].isdigit():
            numbers[words[0].rstrip(b":")] = int(words[1])
    return numbers


def _read(file: str) -> bytes:
    """Return a file of /proc, or nothing if its process has gone."""
    try:
        with open(file, "rb", buffering=0) as content:
            return content.read()
    except OSError:
        return b""
