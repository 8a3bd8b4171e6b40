"""The sandbox on Linux: bubblewrap, with an empty root into which only what is in view is mounted."""

import functools
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from .process import PYTHON
from .sandbox_view import HOME_NAME, Access, View

HOME = Path("/", HOME_NAME)
TEMP = Path("/tmp")
FORWARDER = Path(__file__).resolve().with_name("sandbox_ports.py")
REMEDY = (
    "Install bubblewrap (`sudo apt install bubblewrap`), and see docs/safety.md if user namespaces are restricted, "
    "as they are in Docker and on Ubuntu 24.04."
)


def mounts(view: View, cwd: Path, dotfiles: Mapping[str, Path], *, installing: bool) -> list[str]:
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


def confine(argv: Sequence[str], mounts: Sequence[str], *, network: bool, ports: Sequence[int]) -> list[str]:
    bwrap = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
    bwrap += ["--cap-drop", "ALL", *mounts]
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
def root_only_files() -> list[Path]:
    """Root needs no capability to read its own files, such as /etc/shadow and the machine's private keys."""
    tree = os.walk("/etc") if os.getuid() == 0 else ()
    entries = (Path(folder, name) for folder, subfolders, files in tree for name in (*subfolders, *files))
    return [path for path in entries if not path.lstat().st_mode & stat.S_IROTH]
