"""Holds a running command to its caps on memory, processes and disk, by sampling what it really uses.

The kernel's own limits will not do: `ulimit -v` and `-d` count reserved addresses, which breaks Node, Go, the JVM and
sanitizers; `ulimit -u` does not bind root; and cgroups must be delegated.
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

# The seconds between samples.
SHORTEST_WAIT = 0.02
LONGEST_WAIT = 0.1
LONGEST_REST = 1
REST_PER_SECOND_OF_SAMPLING = 10
FASTEST_GROWTH = 5000 * measure.MB
"""In bytes a second. Near a cap, this brings the next sample forward."""

SPARE_TASKS = 4096
"""What the user's other programs may start meanwhile, without the kernel refusing the command a process."""
USUAL_OPEN_FILES = 1024
FILE_CLOCK_LAG = 0.02
"""Files are stamped by a coarser clock, which can be this many seconds behind."""


class Watchdog:
    """Samples what the supervisor's descendants use, and remembers the peaks and the first cap that they pass."""

    def __init__(self, memory_mb: int, processes: int, disk_mb: int, folders: list[str]) -> None:
        self._memory = _Gauge("memory_mb", memory_mb * measure.MB)
        self._processes = _Gauge("processes", processes)
        self._disk = _Gauge("disk_mb", disk_mb * measure.MB)
        self._passed_cap = ""
        self._writes = _DiskWrites(folders)
        self._machine_mounts: set[bytes] | None = None
        self._next_sample = time.monotonic() + SHORTEST_WAIT

    def prepare_command(self) -> None:
        """Set the kernel's limits that back up the samples. This runs in the command's process, before it starts."""
        try:
            _allow_usual_open_files()
            _limit_tasks(self._processes.cap)
            _volunteer_for_oom_killer()
        except (OSError, ValueError):
            return

    def seconds_to_next_sample(self) -> float:
        return max(0, self._next_sample - time.monotonic())

    def is_over_a_cap(self) -> bool:
        """Take a sample if one is due, and return whether it shows that a cap was passed."""
        if self.seconds_to_next_sample() > 0:
            return False
        began = _processor_time()
        headroom = self._sample()
        cost = _processor_time() - began
        self._next_sample = time.monotonic() + _wait_after_sample(headroom, cost)
        return bool(self._passed_cap)

    def final_report(self) -> dict[str, object]:
        """Return what Gauntlet is told once the command has ended. launch.py reads it."""
        self._record(self._disk, self._writes.total(self._disk.cap, []))
        return {
            "passed_cap": self._passed_cap,
            "usage": {
                "memory_mb": self._memory.peak // measure.MB,
                "processes": self._processes.peak,
                "disk_mb": self._disk.peak // measure.MB,
            },
            "least_room": self._writes.least_room,
        }

    def _sample(self) -> int:
        """Measure everything once. Returns the bytes that are left before the nearest cap or full disk."""
        processes = measure.descendants(os.getpid(), most=self._processes.cap)
        self._record(self._processes, sum(process.threads for process in processes))
        if self._passed_cap:
            return 0

        # Files in the sandbox's own folders are kept in memory, so they count against both caps.
        in_folders = self._held_in_private_folders(processes)
        memory = in_folders + sum(process.memory for process in processes)
        if memory > self._memory.cap:
            # That sum counts shared pages many times. Take the slow, exact one before ending the command.
            memory = in_folders + sum(map(measure.fair_share, processes))
        self._record(self._memory, memory)

        disk = in_folders + self._writes.total(self._disk.cap - in_folders, processes)
        self._record(self._disk, disk)
        return min(self._memory.cap - memory, self._disk.cap - disk, *self._writes.least_room.values())

    def _held_in_private_folders(self, processes: list[measure.Process]) -> int:
        if self._machine_mounts is None:
            self._machine_mounts = set(measure.memory_mounts(os.getpid()))
        volumes = measure.private_folders(processes, self._machine_mounts)
        for volume in volumes:
            self._writes.record_room(measure.IN_MEMORY, volume)
        return sum(map(measure.held_in, volumes))

    def _record(self, gauge: "_Gauge", amount: int) -> None:
        gauge.peak = max(gauge.peak, amount)
        if amount > gauge.cap and not self._passed_cap:
            self._passed_cap = gauge.setting


class _Gauge:
    """One resource's cap and the most that was seen in use, both in bytes or both in tasks."""

    def __init__(self, setting: str, cap: int) -> None:
        self.setting = setting
        self.cap = cap
        self.peak = 0


class _DiskWrites:
    """Estimates what a command has written in its folders.

    Adding up files is slow, and asking a disk for its free space is quick. So whatever the disks lose is put down to
    the command, and the files are added up only when that would pass the cap.
    """

    def __init__(self, folders: list[str]) -> None:
        self.least_room: dict[str, int] = {}
        self._folders = _outermost(folders)
        self._started = time.time() - FILE_CLOCK_LAG
        self._estimate = 0
        self._last_free: dict[str, int] = {}
        self._folder_on_device: dict[int, str] = {}
        for folder in folders:
            if os.access(folder, os.F_OK):
                self._folder_on_device.setdefault(os.stat(folder).st_dev, folder)
        self._follow_free_space()

    def total(self, allowed: int, processes: list[measure.Process]) -> int:
        """Return the bytes written. While that is within `allowed`, it may include what other programs wrote."""
        self._follow_free_space()
        if self._estimate > allowed:
            changed = sum(measure.bytes_under(folder, since=self._started) for folder in self._folders)
            changed += measure.bytes_unlinked(processes, set(self._folder_on_device))
            self._estimate = min(self._estimate, changed)  # A large file may have changed only a little.
        return self._estimate

    def record_room(self, folder: str, volume: os.statvfs_result) -> None:
        room = measure.room_on(volume)
        self.least_room[folder] = min(room, self.least_room.get(folder, room))

    def _follow_free_space(self) -> None:
        """Add what each disk has lost since the last look. An inode counts as a block, so empty files count too."""
        for folder in self._folder_on_device.values():
            volume = measure.volume_of(folder)
            if volume is None:
                continue
            self.record_room(folder, volume)
            free = volume.f_bfree * volume.f_frsize + volume.f_ffree * measure.BLOCK
            lost = self._last_free.get(folder, free) - free
            self._estimate += max(0, lost)
            self._last_free[folder] = free


def _outermost(folders: list[str]) -> list[str]:
    """Return the real paths of the folders that lie inside none of the others."""
    real = set(map(os.path.realpath, folders))
    prefixes = tuple(f"{path}/" for path in real)
    return [path for path in real if not path.startswith(prefixes)]


def _wait_after_sample(headroom: int, cost: float) -> float:
    """Return the seconds to wait, given the bytes left before a cap and the processor time that the sample took."""
    soonest_excess = headroom / FASTEST_GROWTH
    wait = min(max(soonest_excess, SHORTEST_WAIT), LONGEST_WAIT)
    # A large tree is slow to measure, and watching it should not take much of a core.
    rest = min(REST_PER_SECOND_OF_SAMPLING * cost, LONGEST_REST)
    return max(wait, rest)


def _processor_time() -> float:
    """Return our processor time, with that of `ps` where a sample needs it. The command's counts only once it ends."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _allow_usual_open_files() -> None:
    """Lift a low limit on open files. macOS starts with 256, which real suites pass."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < USUAL_OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_within(USUAL_OPEN_FILES, hard), hard))


def _limit_tasks(cap: int) -> None:
    """Stop a fork bomb, which can outrun the samples. The kernel's limit counts all of the user's processes."""
    running = measure.tasks_on_machine()
    if running:
        most = running + cap + SPARE_TASKS
        soft, hard = resource.getrlimit(resource.RLIMIT_NPROC)
        resource.setrlimit(resource.RLIMIT_NPROC, (_within(most, soft), _within(most, hard)))


def _volunteer_for_oom_killer() -> None:
    """If memory runs out all the same, have Linux kill the command and not the user's editor."""
    with open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
        score.write(b"1000")


def _within(wanted: int, limit: int) -> int:
    if limit == resource.RLIM_INFINITY:
        return wanted
    return min(wanted, limit)
