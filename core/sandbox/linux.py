"""The sandbox on Linux: bubblewrap, with an empty root into which only what is in view is mounted."""

import functools
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from gauntlet.core.processes.launch import PYTHON
from gauntlet.core.sandbox.mounts import HOME_NAME, Access, Mounts, can_read

HOME = Path("/", HOME_NAME)
TEMP = Path("/tmp")
FORWARDER = Path(__file__).resolve().with_name("port_forwarder.py")
REMEDY = (
    "Install bubblewrap (`sudo apt install bubblewrap`), and see docs/safety.md if user namespaces are restricted, "
    "as they are in Docker and on Ubuntu 24.04."
)
_FIRST_UNPRIVILEGED_PORT = 1024
_SOCKET_PATH_COLUMN = 7


def mount_options(mounts: Mounts, cwd: Path, dotfiles: Mapping[str, Path], *, installing: bool) -> list[str]:
    """Return the options by which bubblewrap builds the command's file system."""
    options = ["--dev", "/dev", "--proc", "/proc"]
    # bubblewrap would cover /proc/sys itself, but it tests the folder, which is never writable, and not its files.
    options += ["--ro-bind", "/proc/sys", "/proc/sys"]
    for private_folder in (HOME, TEMP, "/var/tmp"):
        options += ["--tmpfs", str(private_folder)]
    for path, access in mounts.rules.items():
        options += _mount(path, access)
    for link, target in mounts.links.items():
        options += ["--symlink", target, str(link)]
    for name, file in dotfiles.items():
        options += ["--symlink", str(file), str(HOME / name)]
    real_cwd = str(cwd.resolve())
    options += ["--dir", real_cwd, "--chdir", real_cwd]
    # An installer's settings may put its cache anywhere. The root is in memory, and goes with the command.
    if not installing:
        options += ["--remount-ro", "/"]
    return options


def _mount(path: Path, access: Access) -> list[str]:
    if access is Access.WRITE:
        return ["--bind", str(path), str(path)]
    if access is Access.READ:
        return ["--ro-bind", str(path), str(path)]
    # To hide something, cover it with an empty folder or with /dev/null.
    if path.is_dir():
        return ["--tmpfs", str(path)]
    return ["--dev-bind", os.devnull, str(path)]


def confine(
    argv: Sequence[str], options: Sequence[str], filters: Sequence[int], *, network: bool, ports: Sequence[int]
) -> list[str]:
    """Return the command that runs `argv` under bubblewrap.

    `options` come from `mount_options`. `filters` has the file descriptor of the seccomp filter, if there is one.
    """
    program = shutil.which("bwrap") or "bwrap"
    bwrap = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", *options]
    for descriptor in filters:
        bwrap += ["--seccomp", str(descriptor)]
    if network:
        return [*bwrap, "--share-net", "--", *argv]
    if ports:
        return _with_forwarded_ports(bwrap, argv, ports)
    return [*bwrap, "--", *argv]


def _with_forwarded_ports(bwrap: list[str], argv: Sequence[str], ports: Sequence[int]) -> list[str]:
    if min(ports) < _FIRST_UNPRIVILEGED_PORT:
        bwrap = [*bwrap, "--cap-add", "CAP_NET_BIND_SERVICE"]
    forwarder = [*PYTHON, str(FORWARDER)]
    port_list = ",".join(map(str, sorted(set(ports))))
    return [*forwarder, "outside", *bwrap, "--", *forwarder, "inside", port_list, *argv]


def unix_sockets() -> list[Path]:
    """Return the real paths of the Unix sockets that are now open on this machine."""
    names = set()
    for line in Path("/proc/net/unix").read_bytes().splitlines():
        columns = line.split(maxsplit=_SOCKET_PATH_COLUMN)
        # Some sockets have no name, and an abstract one's begins with @.
        if len(columns) > _SOCKET_PATH_COLUMN and columns[-1].startswith(b"/"):
            names.add(os.fsdecode(columns[-1]))
    return [Path(os.path.realpath(name)) for name in names]


@functools.cache
def restricted_files() -> list[Path]:
    """Return what this user may read in /etc and others may not, such as /etc/shadow for root, or a group's keys."""
    found = []
    for folder, subfolders, files in os.walk("/etc"):
        for name in (*subfolders, *files):
            path = Path(folder, name)
            is_open_to_us = can_read(path) or os.access(path, os.X_OK)
            if is_open_to_us and not path.lstat().st_mode & stat.S_IROTH:
                found.append(path)
    return found
