"""What people read: each command's text, in a log and in a terminal."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

from support import GAUNTLET, gauntlet
from support.loop import APPROVE, CLEAN, existing, finding, issues, saved, script, unit_test

pytestmark = pytest.mark.slow
TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")  # Such as ESC[2K, which clears the line.
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*3[1-6]m")  # Such as ESC[1;32m, for bold green.


def shown(*args, cwd):
    """Return what a command prints, with each run of white space made one space."""
    return " ".join(gauntlet(*args, cwd=cwd, as_json=False).stdout.split())


def test_status_says_that_there_are_no_runs(tmp_path):
    assert "no runs yet" in shown("status", cwd=tmp_path)


def test_doctor_says_how_to_install_what_is_missing(tmp_path):
    assert re.search(r"claude no .*npm install.*Sandbox: works", shown("doctor", cwd=tmp_path))


def test_verify_shows_each_mutant_the_verdict_and_what_to_type_next(tmp_path):
    screen = shown("verify", cwd=existing(tmp_path))
    assert re.search(r"R3 calc.py:2 .*: killed.* CLEAN 1 test passed.* gauntlet report", screen)


def test_verify_shows_a_mutant_that_survived(tmp_path):
    blind_test = unit_test("calc.double(5), calc.double(5)")
    screen = gauntlet("verify", cwd=existing(tmp_path, {"tests/test_calc.py": blind_test}), as_json=False).stdout
    assert re.search(r"(?m)^R3 calc.py:2 .*: survived$", screen), screen


def test_a_dry_run_shows_each_round_with_its_limits(tmp_path):
    screen = shown("quality", "--dry-run", "--rounds", "dead-code", cwd=existing(tmp_path))
    assert "1 dead-code chore: soft 1 20 10m $5.00" in screen


def test_a_failed_audit_shows_its_finding_and_is_listed_by_status(tmp_path):
    repo = existing(tmp_path)
    answers = saved(tmp_path, {"tester": [issues(finding("[red]Loses signs"))], "security": [CLEAN], "qa": [APPROVE]})
    assert "tester-1 blocking high calc.py:2 [red]Loses signs" in shown("audit", "--replay", answers, cwd=repo)
    assert re.match(r"failed \S+ audit .* 3 calls", shown("status", cwd=repo))


@pytest.mark.parametrize(("no_color", "has_colour"), [("", True), ("1", False)])
def test_the_live_view_fits_a_narrow_terminal_and_heeds_no_color(tmp_path, no_color, has_colour):
    answers = script()
    answers["coder"][0]["seconds"] = 0.5
    command = [GAUNTLET, "Double numbers.", "--replay", saved(tmp_path, answers)]
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "50", "NO_COLOR": no_color}
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        screen = read_until_closed(ours)

    text = TERMINAL_CODE.sub("", screen)
    assert process.returncode == 0, text
    assert max(len(line) for line in text.splitlines()) == 50
    assert "so far" in text
    assert bool(COLOUR_CODE.search(screen)) is has_colour


def read_until_closed(terminal):
    screen = b""
    with contextlib.suppress(OSError), os.fdopen(terminal, "rb", 0) as file:  # Linux raises where macOS ends.
        while more := file.read(4096):
            screen += more
    return screen.decode()
