"""The plugin as it is shipped: valid, installable offline, and able to find Gauntlet."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from gauntlet.cli.plugin.commands import plugin
from gauntlet.core.status import GauntletError

import support
from support.model_server import ModelServer, Reply
from support.plugin import CLAUDE, PLUGIN, claude, environment

pytestmark = pytest.mark.slow

EMPTY = "The requirements are empty."


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def server():
    with ModelServer([Reply(text="Hello.")]) as server:
        yield server


@pytest.mark.parametrize("folder", [PLUGIN, support.ROOT], ids=["plugin", "marketplace"])
def test_claude_finds_it_valid(folder):
    assert "Validation passed" in run(CLAUDE, "plugin", "validate", "--strict", folder)


def test_from_the_repository_it_uses_the_gauntlet_on_path_or_says_that_there_is_none(tmp_path, server):
    env = environment(server, tmp_path)
    run(CLAUDE, "plugin", "marketplace", "add", support.ROOT, env=env)
    run(CLAUDE, "plugin", "install", "gauntlet@gauntlet", env=env)
    assert EMPTY in claude("/pipeline", tmp_path, env, plugin=None)

    without_gauntlet = [folder for folder in os.get_exec_path() if not shutil.which("gauntlet", path=folder)]
    env["PATH"] = os.pathsep.join(without_gauntlet)
    assert "The plugin cannot find Gauntlet" in claude("/pipeline Build it", tmp_path, env, plugin=None)
    assert server.asked == []


def test_a_wheel_installs_it_with_one_command_and_need_not_be_on_path(tmp_path, server):
    source = tmp_path / "source"
    venv = tmp_path / "my venv"
    litter = shutil.ignore_patterns(
        ".git", ".venv", ".tools", "__pycache__", ".*_cache", "*.egg-info", "tests", "workspace", "build"
    )
    shutil.copytree(support.ROOT, source, ignore=litter)
    uv = [sys.executable, "-m", "uv", "--cache-dir", support.TOOLS / "cache/wheel-builds"]
    run(*uv, "build", "--wheel", "--python", sys.executable, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*uv, "pip", "install", "--no-deps", "--python", venv, *source.glob("dist/*.whl"))
    shutil.rmtree(source)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    env = environment(server, tmp_path, "claude")
    (tmp_path / "bin/gauntlet").unlink()

    run(support.GAUNTLET, "plugin", "install", env=env)
    assert "is installed" in run(venv / "bin/gauntlet", "plugin", "install", env=env)

    assert str(packages / "gauntlet") in run(CLAUDE, "plugin", "marketplace", "list", env=env)
    assert str(venv / "bin/python") in (Path.home() / ".claude/settings.json").read_text()
    assert EMPTY in claude("/pipeline", tmp_path, env, plugin=None)


def test_a_command_that_cannot_write_to_the_run_names_the_sandbox_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # No mode would keep out root.
    with pytest.raises(GauntletError, match=r'gauntlet.cli plugin \*" to sandbox.excludedCommands'):
        plugin.main(["next", str(tmp_path)], standalone_mode=False)


def test_install_says_when_claude_code_is_missing(tmp_path):
    ended = support.gauntlet("plugin", "install", cwd=tmp_path)
    assert ended.code == 2
    assert "Claude Code is not on PATH" in ended["reason"]
