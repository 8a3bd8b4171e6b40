"""Gauntlet installed outside its checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv
from support import ROOT, TOOLS, git, repository

pytestmark = pytest.mark.slow


def run_uv(*args):
    subprocess.run([uv.find_uv_bin(), "--quiet", "--cache-dir", TOOLS / "cache/uv-tests", *args], check=True)


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_the_demo_ends_clean_and_no_top_level_name_is_taken(tmp_path, source):
    files = [name for name in git(ROOT, "ls-files").splitlines() if (ROOT / name).is_file()]
    clone = repository(tmp_path / "clone", {name: (ROOT / name).read_bytes() for name in files})
    if source == "wheel":
        run_uv("build", "--wheel", "--out-dir", tmp_path / "dist", clone)
    package = next((tmp_path / "dist").glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    run_uv("venv", "--python", sys.executable, tmp_path / "env")
    run_uv("pip", "install", "--python", tmp_path / "env", "--constraint", ROOT / "constraints.txt", package)
    shutil.rmtree(clone)

    python = tmp_path / "env/bin/python"
    assert (
        "No module named 'agents'"
        in subprocess.run([python, "-c", "import agents"], cwd=tmp_path, capture_output=True, text=True).stderr
    )
    installed = next(tmp_path.glob("env/lib/*/site-packages/gauntlet"))
    shipped = (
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
        "tasks",
    )
    assert [name for name in files if Path(name).parts[0] in shipped and not (installed / name).exists()] == []
    demo = subprocess.run(
        [python.with_name("gauntlet"), "demo", "--json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert json.loads(demo.stdout)["status"] == "clean", demo.stderr
