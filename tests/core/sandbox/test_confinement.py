"""The sandbox against decoy files and listeners that each test makes for itself."""

import subprocess
import sys
from pathlib import Path

import pytest

from gauntlet.core import paths
from gauntlet.core.status import GauntletError

from support import write
from support.platforms import (
    DAEMON,
    assert_all_end,
    call,
    echo_server,
    eventually,
    program,
    put_on_path,
    python,
    run_in,
    sandbox,
)

EACH_WAY = pytest.mark.parametrize(
    "settings", [{}, {"ports": [45871]}, {"enabled": False}], ids=["sandbox", "forwarded port", "no sandbox"]
)
RUN_IN_SANDBOX = """
import asyncio, pathlib, sys
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings
box = Sandbox.create(SandboxSettings(enabled=True, ports=[45873])).allowing(writable=[pathlib.Path.cwd()])
asyncio.run(box.run(sys.argv[1:], cwd=pathlib.Path.cwd(), timeout=99))
"""


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


@pytest.mark.parametrize("command", ["touch made", "mkdir /nonexistent"])
def test_the_working_folder_and_the_root_are_read_only(tree, command):
    assert run_in(sandbox(), command, tree).exit_code == 1


def test_an_allowed_folder_and_the_private_ones_can_be_written(tree, home):
    done = run_in(sandbox().allowing(writable=[tree]), "touch made ~/own $TMPDIR/own", tree)
    assert done.exit_code == 0, done.output
    assert (tree / "made").exists()
    assert not (home / "own").exists()


def test_nothing_outside_an_allowed_folder_can_be_written(tmp_path, tree, home):
    write(tmp_path, {"library/file": "kept", "beside": "kept"})
    box = sandbox().allowing(readable=[tmp_path / "library"], writable=[tree])
    script = f"""
        echo x >../library/file
        echo x >../beside
        touch {home}/new
        ln ../library/file link; echo x >link
        touch tried
    """
    run_in(box, script, tree)
    assert (tree / "tried").exists()
    assert (tmp_path / "library/file").read_text() == "kept"
    assert (tmp_path / "beside").read_text() == "kept"
    assert not (home / "new").exists()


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
    for name in ("MODEL_KEY", "CLOUD_SECRET", "PYTHONHOME", "UV_INTERNAL__PYTHONHOME"):
        monkeypatch.setenv(name, "decoy")
    monkeypatch.setenv("WANTED", "granted")
    box = sandbox(enabled=enabled, variables=["WANTED", "MODEL_KEY"], key_variables=["MODEL_KEY"])
    script = "env"
    if enabled and sys.platform == "linux":
        script += "; cat /proc/*/environ"
    output = run_in(box, script, tree).output
    assert "WANTED=granted" in output.splitlines()
    assert "CI=true" in output.splitlines()
    assert "decoy" not in output
    assert f"HOME={home}" not in output.splitlines()


@pytest.mark.parametrize("enabled", [True, False])
def test_relative_folders_and_gauntlets_own_environment_are_taken_off_path(monkeypatch, enabled):
    own_programs = str(Path(sys.executable).parent)
    put_on_path(monkeypatch, own_programs, ".")
    folders = sandbox(enabled=enabled).env["PATH"].split(":")
    assert own_programs not in folders
    assert "." not in folders


@pytest.mark.parametrize("enabled", [True, False])
def test_home_and_temporary_folders_are_fresh_each_time(tree, enabled):
    script = "test ! -e ~/left && test ! -e $TMPDIR/left && touch ~/left $TMPDIR/left && echo ~/left"
    for _ in range(2):
        done = run_in(sandbox(enabled=enabled), script, tree)
        assert done.exit_code == 0
        assert not Path(done.output.strip()).exists()


@EACH_WAY
def test_exit_codes_signals_and_missing_programs_pass_through(tree, settings):
    box = sandbox(**settings)
    assert run_in(box, "exit 9", tree).exit_code == 9
    assert run_in(box, "kill -TERM $$", tree).exit_code == 143
    assert run_in(box, ["no-such-program"], tree).exit_code == 127


@EACH_WAY
def test_a_closed_pipe_ends_its_writer_quietly(tree, settings):
    assert run_in(sandbox(**settings), "yes | head -1", tree).output == "y\n"


def test_a_port_on_this_machine_is_closed(tree):
    with echo_server() as (port, heard):
        assert run_in(sandbox(), call(port), tree).exit_code == 1
        assert heard == []


def test_an_allowed_port_carries_a_large_exchange(tree):
    with echo_server() as (port, _):
        assert run_in(sandbox(ports=[port]), call(port, repeat=1_000_000), tree).output == "PING 4000000\n"


def test_allowing_one_port_opens_no_other(tree):
    with echo_server() as (allowed, _), echo_server() as (other, heard):
        assert run_in(sandbox(ports=[allowed]), call(other), tree).exit_code == 1
        assert heard == []


def test_allowing_the_network_opens_this_machines_ports(tree):
    with echo_server() as (port, _):
        assert run_in(sandbox(network=True), call(port), tree).output == "PING 4\n"


def test_a_command_has_a_loopback_of_its_own(tree):
    script = "import socket as s; own = s.create_server(('localhost', 0)); s.create_connection(own.getsockname())"
    assert run_in(sandbox(), python(script), tree).exit_code == 0


@pytest.fixture
def unix_server(tmp_path_factory):
    """An echo server's socket, and what it has heard. The path is short, since a socket's address must be."""
    with echo_server(tmp_path_factory.mktemp("s") / "s") as server:
        yield server


def test_a_unix_socket_is_closed_even_in_a_readable_folder(unix_server, tree):
    address, heard = unix_server
    assert run_in(sandbox(), call(address), tree).exit_code == 1
    assert run_in(sandbox().allowing(readable=[address.parent]), call(address), tree).exit_code == 1
    assert heard == []


def test_a_unix_socket_is_reached_where_the_user_allowed_it(unix_server, tree):
    address, _ = unix_server
    assert run_in(sandbox(paths=[str(address.parent)]), call(address), tree).output == "PING 4\n"


@pytest.mark.parametrize("ports", [[], [45872]])
def test_a_daemon_ends_with_its_command(tree, ports):
    box = sandbox(ports=ports).allowing(writable=[tree])
    assert run_in(box, python(DAEMON, tree / "up", 0), tree).exit_code == 0
    assert_all_end(tree / "up")


@pytest.mark.slow
def test_killing_gauntlet_ends_a_confined_tree(tree):
    command = [sys.executable, "-c", RUN_IN_SANDBOX, *python(DAEMON, tree / "up", 99)]
    with subprocess.Popen(command, cwd=tree) as gauntlet:
        assert eventually((tree / "up").exists)
        gauntlet.kill()
    assert_all_end(tree / "up")


def test_the_machines_own_secrets_are_closed_even_to_root(tree):
    assert run_in(sandbox(), "test -s /etc/passwd && ! grep -qs . /etc/shadow", tree).exit_code == 0


@pytest.mark.parametrize(("path", "problem"), [("/", "Name the folder"), ("~nobody-here/data", "no such user")])
def test_a_path_that_cannot_be_allowed_is_refused(path, problem):
    with pytest.raises(GauntletError, match=problem):
        sandbox(paths=[path])
