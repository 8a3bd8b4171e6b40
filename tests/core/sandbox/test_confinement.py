"""The sandbox against decoy files and listeners that each test makes for itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gauntlet.core import paths
from gauntlet.core.status import GauntletError

from support import write
from support.platforms import DAEMON, PYTHON, call, echo_server, eventually, processes_naming, program, run_in, sandbox


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def test_only_what_is_allowed_can_be_written(tmp_path, tree, home):
    write(tmp_path, {"library/file": "kept", "beside": "kept"})
    box = sandbox().allowing(readable=[tmp_path / "library"])
    assert run_in(box, "touch made", tree).exit_code == 1
    script = f"echo x >../library/file; echo x >../beside; touch {home}/new; ln ../library/file link; echo x >link"
    done = run_in(box.allowing(writable=[tree]), f"{script}; touch made ~/own $TMPDIR/own", tree)
    assert done.exit_code == 0
    assert (tree / "made").exists()
    assert [(tmp_path / name).read_text() for name in ("library/file", "beside")] == ["kept", "kept"]
    assert not list(home.glob("[no][ew][wn]"))
    assert run_in(box, "mkdir /nonexistent", tree).exit_code == 1


def test_home_state_checkout_and_other_temporary_files_are_out_of_sight(tmp_path, tree, home):
    checkout = tmp_path / "shown/checkout"
    decoys = [home / ".ssh/id", paths.state_folder() / "journal", checkout / ".env", tmp_path / "other"]
    write(tmp_path, dict.fromkeys(decoys, "decoy") | {checkout / ".git/objects/pack": "objects"})
    box = sandbox(hidden=[checkout]).allowing(readable=[tmp_path / "shown", checkout / ".git/objects"])
    output = run_in(box, ["cat", *decoys, checkout / ".git/objects/pack"], tree).output
    assert "decoy" not in output
    assert output.endswith("objects")


def test_allowing_the_home_folder_still_hides_gauntlets_state(tree, home):
    write(home, {"notes": "notes", paths.state_folder() / "journal": "decoy"})
    output = run_in(sandbox(paths=["~"]), ["cat", paths.state_folder() / "journal", home / "notes"], tree).output
    assert "decoy" not in output
    assert output.endswith("notes")


def test_a_link_in_the_project_opens_nothing(tree, home):
    write(home, {".ssh/id": "decoy"})
    (tree / "bin").symlink_to(home / ".ssh")
    box = sandbox().allowing(writable=[tree], path=[tree / "bin"])
    done = run_in(box, ["cat", "bin/id", home / ".ssh/id"], tree)
    assert done.exit_code == 1
    assert "decoy" not in done.output


def test_a_link_above_a_read_only_project_folder_opens_nothing(tmp_path, home):
    tree = tmp_path / "gauntlet-work-1/1/tree"
    write(tree, {"project/file": "own", home / ".ssh/id": "decoy"})
    (tree / "bin").symlink_to(home / ".ssh")
    box = sandbox().allowing(readable=[tree], path=[tree / "bin"])
    output = run_in(box, ["cat", "../bin/id", "file"], tree / "project").output
    assert "decoy" not in output
    assert output.endswith("own")


@pytest.mark.parametrize("around", ["", ".local", ".local/state"])
def test_the_folder_around_a_linked_python_is_not_shown_as_its_installation(tree, home, around):
    write(home, {".local/state/token": "decoy"})
    done = run_in(sandbox().allowing(readable=[home / around]), ["cat", home / ".local/state/token"], tree)
    assert done.exit_code == 1


def test_a_link_that_an_install_left_in_the_cache_opens_nothing(tree, home, monkeypatch):
    monkeypatch.setenv("GAUNTLET_CACHE", str(home / "cache"))
    write(home, {".ssh/id": "decoy", "cache/venv/file": "installed"})
    (home / "cache/venv/bin").symlink_to(home / ".ssh")
    box = sandbox().allowing(readable=[home / "cache/venv"], path=[home / "cache/venv/bin"])
    output = run_in(box, ["cat", home / "cache/venv/bin/id", home / "cache/venv/file"], tree).output
    assert "decoy" not in output
    assert output.endswith("installed")


def test_paths_work_through_links_and_with_odd_names(tmp_path):
    real = tmp_path / "real" / "a=b 'é\" $x"
    program(real / "tool", "touch made")
    (tmp_path / "link").symlink_to("real")
    tree = tmp_path / "link" / real.name
    assert run_in(sandbox().allowing(writable=[tree]), [tree / "tool"], tree).exit_code == 0
    assert (real / "made").exists()


@pytest.mark.parametrize("enabled", [True, False])
def test_the_environment_is_an_allow_list(tree, home, monkeypatch, enabled):
    for name in ("MODEL_KEY", "CLOUD_SECRET", "PYTHONHOME", "UV_INTERNAL__PYTHONHOME", "WANTED"):
        monkeypatch.setenv(name, "granted" if name == "WANTED" else "decoy")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:.:{os.environ['PATH']}")
    box = sandbox(enabled=enabled, variables=["WANTED", "MODEL_KEY"], key_variables=["MODEL_KEY"])
    script = "env" + ("; cat /proc/*/environ" if enabled and sys.platform == "linux" else "")
    output = run_in(box, script, tree).output
    assert {"WANTED=granted", "CI=true"} <= set(output.splitlines())
    assert "decoy" not in output
    assert f"HOME={home}" not in output.splitlines()
    assert {".", str(Path(sys.executable).parent)}.isdisjoint(box.env["PATH"].split(":"))


@pytest.mark.parametrize("enabled", [True, False])
def test_home_and_temporary_folders_are_fresh_each_time(tree, enabled):
    script = "test ! -e ~/left && test ! -e $TMPDIR/left && touch ~/left $TMPDIR/left && echo ~/left"
    for _ in range(2):
        done = run_in(sandbox(enabled=enabled), script, tree)
        assert done.exit_code == 0
        assert not Path(done.output.strip()).exists()


def test_exit_codes_signals_and_missing_programs_pass_through(tree):
    commands = ("exit 9", "kill -TERM $$", ["no-such-program"])
    for box in (sandbox(), sandbox(ports=[45871]), sandbox(enabled=False)):
        assert [run_in(box, command, tree).exit_code for command in commands] == [9, 143, 127]
        assert run_in(box, "yes | head -1", tree).output == "y\n"


def test_only_an_allowed_port_is_reached(tree):
    with echo_server() as (allowed, _), echo_server() as (other, heard):
        assert run_in(sandbox(), call(other), tree).exit_code == 1
        box = sandbox(ports=[allowed])
        assert run_in(box, call(allowed, repeat=1_000_000), tree).output == "PING 4000000\n"
        assert run_in(box, call(other), tree).exit_code == 1
        assert heard == []
        assert run_in(sandbox(network=True), call(other), tree).output == "PING 4\n"


def test_a_command_has_a_loopback_of_its_own(tree):
    script = "import socket as s; own = s.create_server(('localhost', 0)); s.create_connection(own.getsockname())"
    assert run_in(sandbox(), [PYTHON, "-c", script], tree).exit_code == 0


def test_a_unix_socket_is_reached_only_where_the_user_allowed_it(tmp_path_factory, tree):
    folder = tmp_path_factory.mktemp("s")
    with echo_server(folder / "s") as (address, heard):
        assert run_in(sandbox(), call(address), tree).exit_code == 1
        assert run_in(sandbox().allowing(readable=[folder]), call(address), tree).exit_code == 1
        assert heard == []
        assert run_in(sandbox(paths=[str(folder)]), call(address), tree).output == "PING 4\n"


@pytest.mark.parametrize("ports", [[], [45872]])
def test_a_daemon_ends_with_its_command(tree, ports):
    box = sandbox(ports=ports).allowing(writable=[tree])
    assert run_in(box, [PYTHON, "-c", DAEMON, tree / "up", "0"], tree).exit_code == 0
    assert eventually(lambda: not processes_naming(tree / "up"))


@pytest.mark.slow
def test_killing_gauntlet_ends_a_confined_tree(tree):
    script = """import asyncio, pathlib, sys
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings
box = Sandbox.create(SandboxSettings(enabled=True, ports=[45873])).allowing(writable=[pathlib.Path.cwd()])
asyncio.run(box.run(sys.argv[1:], cwd=pathlib.Path.cwd(), timeout=99))"""
    with subprocess.Popen(
        [sys.executable, "-c", script, PYTHON, "-c", DAEMON, tree / "up", "99"], cwd=tree
    ) as gauntlet:
        assert eventually((tree / "up").exists)
        gauntlet.kill()
    assert eventually(lambda: not processes_naming(tree / "up"))


def test_the_machines_own_secrets_are_closed_even_to_root(tree):
    assert run_in(sandbox(), "test -s /etc/passwd && ! grep -qs . /etc/shadow", tree).exit_code == 0


@pytest.mark.parametrize(("path", "problem"), [("/", "Name the folder"), ("~nobody-here/data", "no such user")])
def test_a_path_that_cannot_be_allowed_is_refused(path, problem):
    with pytest.raises(GauntletError, match=problem):
        sandbox(paths=[path])
