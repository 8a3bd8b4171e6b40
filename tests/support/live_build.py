"""A build in a process of its own, which a test can interrupt."""

import subprocess

from support import GAUNTLET
from support.loop import saved


def build_command(folder, answers):
    return [GAUNTLET, "Double numbers.", "--name", "calc", "--json", "--replay", saved(folder, answers)]


def start_build(folder, answers, *, until):
    """Start a build, and return its process once the progress log shows the text `until`."""
    command = build_command(folder, answers)
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any(until in line for line in process.stderr), f"The build ended without printing {until!r}."
    return process


def journal_of(folder):
    """Return the journal file of the build in `workspace/calc`."""
    return next(folder.glob("workspace/calc/.git/gauntlet/runs/*/journal.jsonl"))
