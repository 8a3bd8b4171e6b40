"""What people read: each command's text, in a log and in a terminal."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

from support import GAUNTLET, gauntlet
from support.loop import APPROVE, CLEAN, existing, finding, issues, saved, script

pytestmark = pytest.mark.slow


def shown(*args, cwd):
    return " ".join(gauntlet(*args, cwd=cwd, as_json=False).stdout.split())


def test_each_command_says_what_it_found_and_what_to_type_next(tmp_path):
    repo = existing(tmp_path)
    assert "no runs yet" in shown("status", cwd=repo)
    assert re.search(r"claude no .*npm install.*Sandbox: works", shown("doctor", cwd=repo))
    assert re.search(r"R3 calc.py:2 .*: noticed.* CLEAN 1 test passed.* gauntlet report", shown("verify", cwd=repo))
    assert "1 dead-code chore: soft 1 20 10m $5.00" in shown("quality", "--dry-run", "--rounds", "dead-code", cwd=repo)

    answers = saved(tmp_path, {"tester": [issues(finding("[red]Loses signs"))], "security": [CLEAN], "qa": [APPROVE]})
    assert "tester-1 blocking high calc.py:2 [red]Loses signs" in shown("audit", "--replay", answers, cwd=repo)
    assert re.match(r"failed \S+ audit .* 3 calls", shown("status", cwd=repo))


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_the_live_view_fits_a_narrow_terminal_and_heeds_no_color(tmp_path, no_colour):
    answers = script()
    answers["coder"][0]["seconds"] = 0.5
    command = [GAUNTLET, "Double numbers.", "--replay", saved(tmp_path, answers)]
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "50", "NO_COLOR": no_colour}
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        screen = read_until_closed(ours)
    lines = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", screen).splitlines()
    assert (process.returncode, max(map(len, lines))) == (0, 50)
    assert any("so far" in line for line in lines)
    assert bool(re.search(r"\x1b\[[\d;]*3[1-6]m", screen)) is not bool(no_colour)


def read_until_closed(terminal):
    screen = b""
    with contextlib.suppress(OSError), os.fdopen(terminal, "rb", 0) as file:  # Linux raises where macOS ends.
        while more := file.read(4096):
            screen += more
    return screen.decode()
