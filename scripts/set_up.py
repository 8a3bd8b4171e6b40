"""Makes a virtual environment that runs this checkout, at the versions in constraints.txt, or brings it up to date.

set_up.py FOLDER [EXTRAS]            start.sh, start.bat and tests/run.sh call this, with nothing installed yet
set_up.py --check FOLDER [EXTRAS]    exit 0 if there is nothing to do
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent.parent


def wanted(extras: str) -> bytes:
    """What an environment was made from. The path counts: an environment does not survive a move."""
    files = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    return b"\n".join([os.fsencode(ROOT), extras.encode(), *files])


def is_ready(folder: Path, extras: str) -> bool:
    stamp = folder / "made-from"
    return stamp.exists() and python_in(folder).exists() and stamp.read_bytes() == wanted(extras)


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(folder: Path, extras: str) -> None:
    (ROOT / ".tools").mkdir(exist_ok=True)
    with (ROOT / ".tools/set-up.lock").open("ab") as lock:
        wait_for(lock)
        if is_ready(folder, extras):
            return
        print(
            f"Setting up {folder}. This happens once, and again when dependencies change.", file=sys.stderr, flush=True
        )
        stamp, unfinished = folder / "made-from", folder / "unfinished"
        moved = stamp.exists() and not stamp.read_bytes().startswith(os.fsencode(ROOT) + b"\n")
        if unfinished.exists() or moved or not python_in(folder).exists():
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        unfinished.touch()
        stamp.unlink(missing_ok=True)
        if not python_in(folder).exists():
            # By its real name: after a system upgrade, `python3` is a version that would not find these packages.
            run(os.path.realpath(sys.executable), "-I", "-m", "venv", "--without-pip", folder)
        install(folder, extras)
        unfinished.unlink()
        stamp.write_bytes(wanted(extras))


def install(folder: Path, extras: str) -> None:
    """With uv, which is several times faster, unless pip has settings that uv would not follow, or uv fails."""
    python = python_in(folder)
    pip = [*find_pip(python), "--disable-pip-version-check"]
    # By a relative path, since both split the name of a constraints file at spaces.
    pinned = ["install", "--quiet", "--constraint", "constraints.txt"]
    project = ["--editable", f".[{extras}]" if extras else "."]
    settings = subprocess.run([*pip, "config", "list"], capture_output=True, stdin=subprocess.DEVNULL).stdout
    if not re.search(rb"\.(index-url|no-index|proxy)=", settings):
        uv = python.with_name("uv" + python.suffix)
        if not uv.exists():
            run(*pip, *pinned, "--no-user", "uv")
        if subprocess.call([uv, "pip", *pinned, "--python", python, *project], cwd=ROOT, stdout=sys.stderr) == 0:
            return
        print("Trying again with pip.", file=sys.stderr, flush=True)
    run(*pip, *pinned, "--no-user", *project)


def find_pip(python: Path) -> list[str | Path]:
    """Straight from the wheel that Python ships, which saves the seconds that installing pip takes."""
    import importlib.util

    if spec := importlib.util.find_spec("ensurepip"):
        folders = [Path(spec.origin or "").with_name("_bundled"), Path("/usr/share/python-wheels")]
        for wheel in (wheel for folder in folders for wheel in folder.glob("pip-*.whl")):
            return [python, "-I", wheel / "pip"]
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "--python", python]
    raise OSError(f"{sys.executable} has no pip. On Debian or Ubuntu, run `sudo apt install python3-venv`")


def run(*command: str | Path) -> None:
    # Keeping the lock open in the child holds off a second start, should this one be killed while pip goes on.
    subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr, close_fds=False, check=True)


def wait_for(lock: IO[bytes]) -> None:
    while True:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
                os.set_inheritable(lock.fileno(), True)
            return
        except PermissionError:
            time.sleep(0.2)


def main(arguments: list[str]) -> int:
    check = arguments[0] == "--check"
    folder, extras, *_ = [*arguments[check:], ""]
    if check:
        return 0 if is_ready(ROOT / folder, extras) else 1
    try:
        set_up(ROOT / folder, extras)
    except subprocess.CalledProcessError:
        problem = "installing its dependencies failed, as shown above. Check that pip can reach your package index"
    except OSError as error:
        problem = str(error)
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print(f"Gauntlet could not set itself up: {problem}, then run this again.", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
