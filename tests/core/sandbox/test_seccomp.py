"""The system calls that reach past the namespaces. The key is a decoy, in a keyring of the test's own."""

import errno
import platform
import subprocess
import sys

import pytest

from support.platforms import PYTHON, python, run_in, sandbox

ADD_KEY, KEYCTL = {"x86_64": (248, 250), "aarch64": (217, 219)}[platform.machine()]
# Adds a key, then prints what a command reads of it: first with no sandbox, and then with one.
WITH_A_KEY = f"""
import asyncio, ctypes, pathlib, sys
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings
JOIN_SESSION_KEYRING = 1
READ = 11
SESSION = ctypes.c_long(-3)
call = ctypes.CDLL(None).syscall
call({KEYCTL}, JOIN_SESSION_KEYRING, None)
key = call({ADD_KEY}, b"user", b"test", b"decoy", 5, SESSION)
reader = (
    "import ctypes; found = ctypes.create_string_buffer(9); "
    f"ctypes.CDLL(None).syscall({KEYCTL}, {{READ}}, {{key}}, found, 9); print(found.value)"
)
for enabled in (False, True):
    box = Sandbox.create(SandboxSettings(enabled=enabled, network=True))
    print(asyncio.run(box.run([sys.argv[1], "-c", reader], cwd=pathlib.Path.cwd(), timeout=20)).output, end="")
"""


@pytest.mark.slow
def test_the_users_keyring_is_closed(tmp_path):
    said = subprocess.check_output([sys.executable, "-c", WITH_A_KEY, PYTHON], cwd=tmp_path, text=True)
    outside, inside = said.splitlines()
    assert outside == "b'decoy'"
    assert inside == "b''"


@pytest.mark.parametrize("ports", [[], [45875]])
def test_no_vsock_can_be_made(tmp_path, ports):
    done = run_in(sandbox(ports=ports), python("import socket; socket.socket(socket.AF_VSOCK)"), tmp_path)
    assert f"[Errno {errno.EAFNOSUPPORT}]" in done.output


def test_io_uring_which_could_make_one_is_absent(tmp_path):
    script = "import ctypes; ctypes.CDLL(None, use_errno=True).syscall(425, 1, None); print(ctypes.get_errno())"
    assert run_in(sandbox(), python(script), tmp_path).output == f"{errno.ENOSYS}\n"
