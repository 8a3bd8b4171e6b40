"""The shipped examples, through the command line, down to running the programs that they build."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, gauntlet, git

pytestmark = pytest.mark.slow


def run(folder, *args):
    done = subprocess.run([sys.executable, "-B", *args], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def verdicts(receipt, role):
    return [gate["verdict"] for gate in receipt["gates"] if gate["role"] == role]


def test_the_demo_catches_a_real_bug_and_a_real_flaw_and_builds_a_program_that_works(tmp_path):
    ended = gauntlet("demo", cwd=tmp_path)
    assert (ended.code, ended["status"], ended["iterations"], ended["cost_usd"]) == (0, "clean", 2, 0), ended.stderr
    receipt, project = ended.receipt, Path(ended["path"])
    cases = {case["source"]: case for case in receipt["cases"]}
    assert {source: case["fate"] for source, case in cases.items()} == {"tester": "fixed", "security": "fixed"}
    assert "1 == 1" in cases["tester"]["proof"]
    assert verdicts(receipt, "security") == ["BLOCK", "CLEAN"]
    assert all(trace["tests"] for trace in receipt["trace"])

    session = {
        ("add", "Call O'Brien"): "Added 1\n",
        ("add", "Wash"): "Added 2\n",
        ("delete", "2"): "Deleted 2\n",
        ("add", "Crème"): "Added 3\n",
        ("done", "1"): "Done 1\n",
        ("list",): "1 [x] Call O'Brien\n3 [ ] Crème\n",
        ("list", "O'B"): "1 [x] Call O'Brien\n",
    }
    for command, output in session.items():
        assert run(project, "-m", "todo", *command) == (0, output)
    assert run(project, "-m", "todo", "done", "2") == (1, "todo: no task has the id 2\n")
    assert "Ran 11 tests" in run(project, "-m", "unittest")[1]
    assert git(project, "status", "--porcelain") == ""


def test_the_trading_example_is_blocked_under_the_rules_and_repaired(tmp_path):
    example = ROOT / "examples/trading"
    files = ("--requirements-file", example / "requirements.md", "--replay", example / "replay.json")
    ended = gauntlet(*files, "--name", "desk", cwd=tmp_path)
    assert (ended.code, ended["status"]) == (0, "clean"), ended.stderr
    assert verdicts(ended.receipt, "security") == ["BLOCK", "CLEAN"]
    assert [(case["fate"], bool(case["proof"])) for case in ended.receipt["cases"]] == [("fixed", True)] * 2

    project = tmp_path / "workspace/desk"
    assert run(project, "desk.py", "a", "ACME", "3", "1.10") == (1, "refused: limit.txt cannot be read\n")
    (project / "limit.txt").write_text("3.30\n")
    assert run(project, "desk.py", "a", "ACME", "3", "1.10") == (0, "PAPER filled 3 ACME for 3.30\n")
    assert run(project, "desk.py", "b", "ACME", "1", "3.31") == (1, "refused: the order is over the limit\n")
