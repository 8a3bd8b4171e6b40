"""Gauntlet installed outside its checkout."""

import json
import shutil
import subprocess
import sys

import pytest
import uv

from support import ROOT, TOOLS, git, repository

pytestmark = pytest.mark.slow
FILES = [name for name in git(ROOT, "ls-files").splitlines() if (ROOT / name).is_file()]
SHIPPED = "agents checks cli core delivery engine fleet native prompts quality runtimes tasks"


def run_uv(*args, cwd=None):
    command = [uv.find_uv_bin(), "--quiet", "--cache-dir", TOOLS / "cache/uv-tests", *args]
    return subprocess.check_output(command, cwd=cwd, text=True)


@pytest.fixture
def clone(tmp_path):
    return repository(tmp_path / "clone", {name: (ROOT / name).read_bytes() for name in FILES})


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_the_demo_ends_clean_and_no_top_level_name_is_taken(tmp_path, home, clone, source):
    if source == "wheel":
        run_uv("build", "--wheel", "--out-dir", tmp_path / "dist", clone)
    package = next((tmp_path / "dist").glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    run_uv("tool", "install", "--python", sys.executable, "--constraints", ROOT / "constraints.txt", package)
    shutil.rmtree(clone)

    installed = next(home.glob(".local/share/uv/tools/*/lib/*/site-packages/gauntlet"))
    assert not (installed.parent / "agents").exists()
    assert [name for name in FILES if name.split("/")[0] in SHIPPED.split() and not (installed / name).exists()] == []
    assert "--rounds" in subprocess.check_output([home / ".local/bin/quality-pipeline", "--help"], text=True)
    demo = subprocess.run([home / ".local/bin/gauntlet", "demo", "--json"], cwd=tmp_path, capture_output=True)
    assert json.loads(demo.stdout)["status"] == "clean", demo.stderr


def test_uv_runs_it_from_the_checkout_on_the_checkout(clone):
    command = "quality-pipeline", "--worktree", "--dry-run", "--json"
    plan = json.loads(run_uv("run", "--python", sys.executable, *command, cwd=clone))
    assert (len(plan["rounds"]), "not slow" in plan["commands"][0]["command"]) == (11, True)
    assert git(clone, "status", "--porcelain") == ""
