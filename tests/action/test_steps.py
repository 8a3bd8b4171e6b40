"""The Action's own steps, run as a runner would run them, and the examples in docs/reference/ci.md."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from support import GAUNTLET, ROOT, commit, git, repository, write
from support.delivery import CALC, adding_test, build_script

pytestmark = pytest.mark.slow
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
*WORKFLOWS, GITLAB = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference/ci.md").read_text(), re.DOTALL)


def run_action(checkout, event=None, **inputs):
    """The tests' own environment stands in for the step that installs Gauntlet."""
    temp = checkout.parent / "runner"
    write(temp, {"event": json.dumps(event or {}), "output": "", "summary": ""})
    if not (temp / "gauntlet-venv").exists():
        (temp / "gauntlet-venv").symlink_to(sys.prefix)
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    runner = {
        "RUNNER_TEMP": temp,
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_EVENT_PATH": temp / "event",
        "GITHUB_OUTPUT": temp / "output",
        "GITHUB_STEP_SUMMARY": temp / "summary",
    }
    for step in (step for step in ACTION["runs"]["steps"] if step["id"] in ("sandbox", "run")):
        env = {name: inputs[value.split()[1].removeprefix("inputs.")] for name, value in step.get("env", {}).items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=checkout, env=os.environ | runner | env, capture_output=True, text=True)
        assert not done.stderr
    outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
    return SimpleNamespace(code=done.returncode, log=done.stdout, summary=(temp / "summary").read_text(), **outputs)


def pull_request(tmp_path, base_files, change):
    """A checkout as actions/checkout leaves one: the merge commit alone, with no branch and no history."""
    origin = repository(tmp_path / "origin", base_files)
    git(origin, "switch", "--quiet", "--create", "change")
    commit(origin, change)
    git(origin, "switch", "--quiet", "main")
    base = commit(origin, {"README.md": "The base has moved on.\n"})
    git(origin, "switch", "--quiet", "--detach")
    git(origin, "merge", "--quiet", "--no-edit", "change")
    git(origin, "update-ref", "refs/pull/1/merge", "HEAD")
    git(tmp_path, "init", "--quiet", "checkout")
    checkout = tmp_path / "checkout"
    git(checkout, "remote", "add", "origin", origin.as_uri())
    git(checkout, "fetch", "--quiet", "--depth=1", "origin", "refs/pull/1/merge")
    git(checkout, "switch", "--quiet", "--detach", "FETCH_HEAD")
    return checkout, base


def event(checkout, *labels):
    head = {"sha": git(checkout.parent / "origin", "rev-parse", "change")}
    return {"pull_request": {"base": {"ref": "main"}, "head": head, "labels": [{"name": name} for name in labels]}}


def test_a_pull_request_is_judged_against_its_base_until_a_label_waives(tmp_path):
    checkout, base = pull_request(tmp_path, CALC | {"test_old.py": adding_test(3, 4)}, {"test_old.py": None})

    blocked = run_action(checkout, event(checkout, "bug"))
    assert (blocked.code, blocked.status) == (1, "failed")
    assert json.loads(Path(blocked.receipt).read_text())["verification"]["base"] == base
    assert blocked.summary.startswith("# Gauntlet verify: failed") and "test_adds_3" in blocked.summary
    assert re.search(r"^::error .*test_adds_3", blocked.log, re.MULTILINE)
    assert set(vars(blocked)) - {"code", "log", "summary"} == set(ACTION["outputs"])
    assert json.loads(Path(blocked.sarif).read_text())["runs"][0]["results"][0]["ruleId"] == "R4"

    waived = run_action(checkout, event(checkout, "gauntlet-waive: test_adds_3"))
    assert (waived.code, waived.status) == (0, "clean") and "1 waiver" in waived.summary


def test_a_pull_request_cannot_change_its_own_settings(tmp_path):
    change = {"ci.yaml": "lint_command: 'true'\nbreakages: 1\n", "TODO": ""}
    checkout, _ = pull_request(tmp_path, CALC | {"ci.yaml": "lint_command: test ! -e TODO\n"}, change)
    ended = run_action(checkout, event(checkout), config="ci.yaml")
    used = json.loads(Path(ended.receipt).read_text())["verify_settings"]
    assert ended.status == "failed" and used["lint_command"] == "test ! -e TODO" and used["breakages"] != 1


def test_a_mistyped_settings_file_does_not_turn_its_gates_off(tmp_path):
    checkout, _ = pull_request(tmp_path, CALC, {"TODO": ""})
    ended = run_action(checkout, event(checkout), config="absent.yaml")
    assert ended.status == "error" and "absent.yaml" in ended.reason


def test_a_checkout_of_the_base_does_not_pass_for_the_pull_request(tmp_path):
    """That is what actions/checkout gives on pull_request_target."""
    checkout, _ = pull_request(tmp_path, CALC, {"calc.py": "broken"})
    git(checkout, "fetch", "--quiet", "--depth=1", "origin", "main")
    git(checkout, "switch", "--quiet", "--detach", "FETCH_HEAD")
    ended = run_action(checkout, event(checkout))
    assert ended.status == "error" and "does not hold the pull request" in ended.reason


def test_without_credentials_a_full_checkout_works_and_a_shallow_one_is_told_so(tmp_path):
    checkout, _ = pull_request(tmp_path, CALC, {"TODO": ""})
    origin = git(checkout, "remote", "get-url", "origin")
    git(checkout, "remote", "set-url", "origin", tmp_path / "out of reach")
    assert "fetch-depth: 0" in run_action(checkout, event(checkout)).reason
    git(checkout, "fetch", "--quiet", "--unshallow", origin, "main:refs/remotes/origin/main", "refs/pull/1/merge")
    assert run_action(checkout, event(checkout)).status == "clean"


def test_a_runner_that_cannot_install_bubblewrap_goes_on_with_a_warning(tmp_path):
    for name in ("id", "cat"):
        (tmp_path / name).symlink_to(shutil.which(name))
    command = [shutil.which("bash"), ROOT / ".github/action/sandbox.sh"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[0]) == (0, "::warning")


@pytest.mark.parametrize("command", ["build", "audit", "quality"])
def test_the_commands_that_call_models(tmp_path, command):
    script = build_script() | {"round": [{"answer": {"summary": "Nothing to do"}}]}
    write(tmp_path, {"a script.json": json.dumps(script), "spec.md": "Add two numbers"})
    args = "--replay '../a script.json'" + " --rounds simplify" * (command == "quality")
    inputs = {"command": command, "args": args, "requirements-file": "../spec.md"}
    ended = run_action(repository(tmp_path / "checkout", CALC), **inputs)
    assert ended.status == "clean" and ended.summary.startswith(f"# Gauntlet {command}: clean"), ended.log


@pytest.mark.parametrize("inputs", [{"command": "verfy"}, {"path": "absent\n::notice::x"}, {"args": "'open"}])
def test_bad_input_fails_the_step_with_its_reason(tmp_path, inputs):
    ended = run_action(repository(tmp_path / "checkout", CALC), **inputs)
    assert (ended.code, ended.status) == (2, "error") and ended.summary.startswith("# Gauntlet: error")
    live = re.sub(r"::stop-commands::(\w+)\n.*::\1::\n", "", ended.log, flags=re.DOTALL)
    assert [line.split()[0] for line in live.splitlines()] == ["::error"]


def test_the_documented_workflows_pass_actionlint(tmp_path):
    # As a local action, its inputs and outputs are checked too.
    files = {
        f".github/workflows/{n}.yml": text.replace("OWNER/gauntlet@main", "./") for n, text in enumerate(WORKFLOWS)
    }
    files |= {name: (ROOT / name).read_text() for name in ("action.yml", ".github/workflows/tests.yml")}
    repo = repository(tmp_path, files)
    done = subprocess.run(["actionlint"], cwd=repo, capture_output=True, text=True)
    assert (len(WORKFLOWS), done.returncode, done.stdout) == (2, 0, "")
    named = re.findall(r"(?:tests|scripts)/\S+", files[".github/workflows/tests.yml"])
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_documented_gitlab_job_reports_and_fails(tmp_path):
    repo = repository(tmp_path / "repo", CALC)
    base = git(repo, "rev-parse", "HEAD")
    commit(repo, {"calc.py": CALC["calc.py"].replace("+", "-")})
    script = "\n".join(yaml.safe_load(GITLAB)["gauntlet"]["script"])
    env = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base, "PATH": f"{Path(GAUNTLET).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], cwd=repo, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "test_adds_1" in (repo / "gauntlet.xml").read_text() and (repo / "gauntlet.html").exists()
