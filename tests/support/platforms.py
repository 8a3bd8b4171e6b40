"""Helpers for the tests of processes, the sandbox and the entry points."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings

from support import TOOLS, Ended

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))

# Leaves a process behind that has no parent, session or pipe in common with its starter, and that says when it is up.
DAEMON = """
import subprocess, sys, time
from pathlib import Path
sleeper = "import pathlib, sys, time; pathlib.Path(sys.argv[1]).touch(); time.sleep(120)"
starter = "import subprocess as s, sys; s.Popen(sys.argv[1:], start_new_session=True, stdout=s.PIPE, stderr=s.PIPE)"
subprocess.run([sys.executable, "-c", starter, sys.executable, "-c", sleeper, sys.argv[1]])
while not Path(sys.argv[1]).exists():
    time.sleep(0.01)
time.sleep(float(sys.argv[2]))
"""


def processes_naming(mark):
    return [each for each in psutil.process_iter(["cmdline"]) if str(mark) in (each.info["cmdline"] or [])]


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def sandbox(hidden=(), key_variables=(), **settings):
    return Sandbox.create(SandboxSettings(**{"enabled": True, **settings}), hidden=hidden, key_variables=key_variables)


def run_in(box, command, cwd, **options):
    return asyncio.run(box.run(command, cwd=cwd, timeout=60, **options))


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@contextlib.contextmanager
def echo_server(address=("127.0.0.1", 0)):
    """Yields its port or path, and the list of what it has been sent."""
    family = socket.AF_UNIX if isinstance(address, Path) else socket.AF_INET
    received = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client, client.makefile("rb") as stream:
                    received.append(stream.read())
                    client.sendall(received[-1].upper())

    with socket.create_server(str(address) if isinstance(address, Path) else address, family=family) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield (address if isinstance(address, Path) else listener.getsockname()[1]), received
        with contextlib.suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def call(address, repeat=1):
    """A command that sends "ping" to an echo server, and prints the end and the length of the reply."""
    family, target = ("AF_UNIX", str(address)) if isinstance(address, Path) else ("AF_INET", ("127.0.0.1", address))
    script = (
        f"import socket; s = socket.socket(socket.{family}); s.connect({target!r}); s.sendall(b'ping' * {repeat}); "
        "s.shutdown(1); reply = s.makefile().read(); print(reply[-4:], len(reply))"
    )
    return [PYTHON, "-c", script]


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def wine(*command, cwd, env=None):
    """Run a command under Wine, with CPython for Windows on its PATH."""
    settings = {
        "WINEPREFIX": str(TOOLS / "windows/wine"),
        "WINEPATH": windows_path(TOOLS / "windows/python"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["wine", *command], cwd=cwd, env=os.environ | settings | (env or {}), **pipes) as started:
        try:
            code = started.wait(180)
        finally:
            started.kill()
        texts = []
        for pipe in (started.stdout, started.stderr):
            os.set_blocking(pipe.fileno(), False)  # Wine's background services hold it open.
            texts.append((pipe.read() or b"").decode(errors="replace"))
        return Ended(code, *texts)


def on_small_disk(folder, options, *command, cwd=None, variable=None):
    """Run a command that alone sees a tmpfs at `folder`, with `variable` set to that folder."""
    folder.mkdir(exist_ok=True)
    mounting = ["sh", "-c", 'mount -t tmpfs -o "$1" none "$2" && shift 2 && exec "$@"', "sh", options, folder]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", *mounting, *command],
        cwd=cwd,
        env=os.environ | ({variable: str(folder)} if variable else {}),
        capture_output=True,
        text=True,
    )
    return Ended(done.returncode, done.stdout, done.stderr)
