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


def mounts(view: Mounts, cwd: Path, dotfiles: Mapping[str, Path], *, installing: bool) -> list[str]:
    # bubblewrap would cover /proc/sys itself, but it tests the folder, which is never writable, and not its files.
    options = ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]
    for scratch in (HOME, TEMP, "/var/tmp"):
        options += ["--tmpfs", str(scratch)]
    for path, access in view.rules.items():
        if access is not Access.HIDDEN:
            options += ["--bind" if access is Access.WRITE else "--ro-bind", str(path), str(path)]
        else:
            options += ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", os.devnull, str(path)]
    for link, target in (*view.links.items(), *((HOME / name, file) for name, file in dotfiles.items())):
        options += ["--symlink", str(target), str(link)]
    options += ["--dir", str(cwd.resolve()), "--chdir", str(cwd.resolve())]
    # An installer's settings may put its cache anywhere. The root is in memory, and goes with the command.
    return options if installing else [*options, "--remount-ro", "/"]


def confine(
    argv: Sequence[str], mounts: Sequence[str], filters: Sequence[int], *, network: bool, ports: Sequence[int]
) -> list[str]:
    """`filters` has the file descriptor of the seccomp filter, if there is one."""
    bwrap = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
    bwrap += ["--cap-drop", "ALL", *mounts]
    for descriptor in filters:
        bwrap += ["--seccomp", str(descriptor)]
    if network:
        return [*bwrap, "--share-net", "--", *argv]
    if not ports:
        return [*bwrap, "--", *argv]
    if min(ports) < 1024:
        bwrap += ["--cap-add", "CAP_NET_BIND_SERVICE"]
    forwarder = [*PYTHON, str(FORWARDER)]
    return [*forwarder, "outside", *bwrap, "--", *forwarder, "inside", ",".join(map(str, sorted(set(ports)))), *argv]


def sockets() -> list[Path]:
    """The Unix sockets now listening. A read-only mount does not stop a connection to one."""
    rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    names = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return [Path(os.path.realpath(name)) for name in names]


@functools.cache
def restricted_files() -> list[Path]:
    """What this user may read in /etc and others may not, such as /etc/shadow for root, or a group's private keys."""
    found = []
    for folder, subfolders, files in os.walk("/etc"):
        for name in (*subfolders, *files):
            path = Path(folder, name)
            is_open_to_us = can_read(path) or os.access(path, os.X_OK)
            if is_open_to_us and not path.lstat().st_mode & stat.S_IROTH:
                found.append(path)
    return found
