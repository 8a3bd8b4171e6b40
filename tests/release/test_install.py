"""Gauntlet installed outside its checkout."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import uv

from support import ROOT, TOOLS, git, repository
from support.isolation import scratch_home

pytestmark = pytest.mark.slow
FILES = [name for name in git(ROOT, "ls-files").splitlines() if (ROOT / name).is_file()]
SHIPPED_FOLDERS = {
    "agents",
    "checks",
    "cli",
    "core",
    "delivery",
    "engine",
    "fleet",
    "native",
    "prompts",
    "quality",
    "runtimes",
    "stages",
    "tasks",
}


def run_uv(*args, cwd=None):
    command = [uv.find_uv_bin(), "--quiet", "--cache-dir", TOOLS / "cache/uv-tests", *args]
    return subprocess.check_output(command, cwd=cwd, text=True)


def clone_into(folder):
    """Copy this checkout, with its uncommitted edits, into a new repository."""
    return repository(folder / "clone", {name: (ROOT / name).read_bytes() for name in FILES})


@pytest.fixture(scope="module", params=["wheel", "git URL"])
def installed(request, tmp_path_factory):
    """Gauntlet as `uv tool install` leaves it. The clone that it came from is gone."""
    folder = tmp_path_factory.mktemp("install")
    with scratch_home(tmp_path_factory) as home:
        clone = clone_into(folder)
        if request.param == "wheel":
            run_uv("build", "--wheel", "--out-dir", folder / "dist", clone)
            source = next((folder / "dist").glob("*.whl"))
        else:
            source = f"git+{clone.as_uri()}"
        run_uv("tool", "install", "--python", sys.executable, "--constraints", ROOT / "constraints.txt", source)
    shutil.rmtree(clone)
    package = next(home.glob(".local/share/uv/tools/*/lib/*/site-packages/gauntlet"))
    return SimpleNamespace(package=package, programs=home / ".local/bin")


def test_the_top_level_name_agents_is_not_taken(installed):
    assert not (installed.package.parent / "agents").exists()


def test_every_shipped_file_is_installed(installed):
    shipped = [name for name in FILES if name.split("/")[0] in SHIPPED_FOLDERS]
    missing = [name for name in shipped if not (installed.package / name).exists()]
    assert missing == []


def test_quality_pipeline_is_installed_as_a_command(installed):
    assert "--rounds" in subprocess.check_output([installed.programs / "quality-pipeline", "--help"], text=True)


def test_the_installed_demo_ends_clean(tmp_path, installed):
    demo = subprocess.run([installed.programs / "gauntlet", "demo", "--json"], cwd=tmp_path, capture_output=True)
    assert json.loads(demo.stdout)["status"] == "clean", demo.stderr


def test_uv_runs_it_from_the_checkout_on_the_checkout(tmp_path):
    clone = clone_into(tmp_path)
    command = ["quality-pipeline", "--worktree", "--dry-run", "--json"]

    plan = json.loads(run_uv("run", "--python", sys.executable, *command, cwd=clone))

    assert len(plan["rounds"]) == 11
    assert "not slow" in plan["commands"][0]["command"]
    assert git(clone, "status", "--porcelain") == ""
