"""The supervisor's watch on a command's memory, processes and disk.

It samples what is really in use. The kernel's own limits will not do: `ulimit -v` and `-d` count reserved addresses,
which breaks Node, Go, the JVM and sanitizers; `ulimit -u` does not bind root; and cgroups must be delegated.
"""

# ruff: noqa: PTH116, PTH123

import os
import resource
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gauntlet.core.processes.supervisor import measure
else:
    import measure

SHORTEST_WAIT = 0.02
LONGEST_WAIT = 0.1
FASTEST_GROWTH = 5000 * measure.MB
"""In bytes a second. Near a cap, this brings the next sample forward."""
SPARE_TASKS = 4096
"""What the user's other programs may start meanwhile, without the kernel refusing the command a process."""
USUAL_OPEN_FILES = 1024
IN_MEMORY = ""
"""Stands for the sandbox's own folders."""


class Watch:
    def __init__(self, memory_mb: int, processes: int, disk_mb: int, folders: list[str]) -> None:
        self._caps = {"memory_mb": memory_mb * measure.MB, "processes": processes, "disk_mb": disk_mb * measure.MB}
        self._peaks = dict.fromkeys(self._caps, 0)
        self._over = ""
        self._disks = _Disks(folders)
        self._own_mounts: set[bytes] | None = None
        self._due = time.monotonic() + SHORTEST_WAIT

    def prepare_command(self) -> None:
        """Set what the kernel can do besides. This runs in the command's process, before it starts."""
        try:
            # macOS starts with 256, which real suites pass.
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            if 0 <= soft < USUAL_OPEN_FILES:
                resource.setrlimit(resource.RLIMIT_NOFILE, (_lower(USUAL_OPEN_FILES, hard), hard))
            # A fork bomb can outrun the samples. This limit counts all of the user's processes, not only the command's.
            if running := measure.tasks_on_machine():
                most = running + self._caps["processes"] + SPARE_TASKS
                soft, hard = resource.getrlimit(resource.RLIMIT_NPROC)
                resource.setrlimit(resource.RLIMIT_NPROC, (_lower(most, soft), _lower(most, hard)))
            # If memory runs out all the same, Linux should kill the command and not the user's editor.
            with open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
                score.write(b"1000")
        except (OSError, ValueError):
            return

    def wait(self) -> float:
        """The seconds until the next sample."""
        return max(0, self._due - time.monotonic())

    def is_over_a_cap(self) -> bool:
        """Take a sample, if one is due."""
        if self.wait():
            return False
        began = _processor_time()
        headroom = self._sample()
        cost = _processor_time() - began
        wait = min(max(headroom / FASTEST_GROWTH, SHORTEST_WAIT), LONGEST_WAIT)
        # A large tree is slow to measure, and watching it should not take much of a core.
        self._due = time.monotonic() + max(wait, min(10 * cost, 1))
        return bool(self._over)

    def finish(self) -> dict[str, object]:
        """What Gauntlet is told, once the command has ended."""
        self._note("disk_mb", self._disks.written(self._caps["disk_mb"], []))
        peaks = {
            "memory_mb": self._peaks["memory_mb"] // measure.MB,
            "processes": self._peaks["processes"],
            "disk_mb": self._peaks["disk_mb"] // measure.MB,
        }
        return {"over": self._over, "usage": peaks, "least_room": self._disks.least_room}

    def _sample(self) -> int:
        """Returns the bytes that are left before the nearest cap or full disk."""
        processes = measure.descendants(os.getpid(), most=self._caps["processes"])
        self._note("processes", sum(process.threads for process in processes))
        if self._over:
            return 0
        in_folders = self._held_in_private_folders(processes)
        memory = in_folders + sum(process.memory for process in processes)
        if memory > self._caps["memory_mb"]:
            memory = in_folders + sum(map(measure.fair_share, processes))
        self._note("memory_mb", memory)
        disk = in_folders + self._disks.written(self._caps["disk_mb"] - in_folders, processes)
        self._note("disk_mb", disk)
        return min(self._caps["memory_mb"] - memory, self._caps["disk_mb"] - disk, *self._disks.least_room.values())

    def _held_in_private_folders(self, processes: list[measure.Process]) -> int:
        if self._own_mounts is None:
            self._own_mounts = set(measure.memory_mounts(os.getpid()))
        volumes = measure.private_folders(processes, self._own_mounts)
        for volume in volumes:
            self._disks.note_room(IN_MEMORY, volume)
        return sum(map(measure.held_in, volumes))

    def _note(self, cap: str, amount: int) -> None:
        self._peaks[cap] = max(self._peaks[cap], amount)
        if amount > self._caps[cap] and not self._over:
            self._over = cap


class _Disks:
    """What a command has written in its folders.

    Adding up files is slow, and asking a disk for its free space is quick. So whatever the disks lose is put down to
    the command, and the files are added up only when that would pass the cap.
    """

    def __init__(self, folders: list[str]) -> None:
        self.least_room: dict[str, int] = {}
        real = set(map(os.path.realpath, folders))
        self._folders = [path for path in real if not any(path.startswith(f"{other}/") for other in real)]
        self._started = time.time() - 0.02  # Files are stamped by a coarser clock.
        self._estimate = 0
        self._by_device: dict[int, str] = {}
        self._free: dict[str, int] = {}
        for folder in folders:
            if os.access(folder, os.F_OK):
                self._by_device.setdefault(os.stat(folder).st_dev, folder)
        self._follow_free_space()

    def written(self, allowed: int, processes: list[measure.Process]) -> int:
        """In bytes. While it is within `allowed`, it may include what other programs wrote."""
        self._follow_free_space()
        if self._estimate > allowed:
            changed = sum(measure.bytes_under(folder, since=self._started) for folder in self._folders)
            changed += measure.bytes_unlinked(processes, set(self._by_device))
            self._estimate = min(self._estimate, changed)  # A large file may have changed only a little.
        return self._estimate

    def note_room(self, folder: str, volume: os.statvfs_result) -> None:
        room = measure.room_on(volume)
        self.least_room[folder] = min(room, self.least_room.get(folder, room))

    def _follow_free_space(self) -> None:
        for folder in self._by_device.values():
            if volume := measure.volume_of(folder):
                self.note_room(folder, volume)
                free = volume.f_bfree * volume.f_frsize + volume.f_ffree * measure.BLOCK
                self._estimate += max(0, self._free.get(folder, free) - free)
                self._free[folder] = free


def _lower(wanted: int, limit: int) -> int:
    return wanted if limit == resource.RLIM_INFINITY else min(wanted, limit)


def _processor_time() -> float:
    """With that of `ps`, where a sample needs it. The command's own counts only once it has ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
