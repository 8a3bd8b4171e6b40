"""A failure that the sandbox caused names the flag that cures it. A project's own failure gets no hint."""

import pytest

from support import write
from support.platforms import PYTHON, echo_server, run_in, sandbox


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def test_a_closed_port_is_named_only_if_something_serves_it(tree):
    box = sandbox()
    with echo_server() as (port, heard):
        write(tree, {"client.py": f"import socket\nsocket.create_connection(('localhost', {port}))"})
        messages = [
            run_in(box, [PYTHON, "client.py"], tree).output,
            f'connection to server at "localhost" (127.0.0.1), port {port} failed: Connection refused',
            f"OSError: Multiple exceptions: [Errno 111] Connect call failed ('::1', {port}, 0, 0)",
            f"ClientConnectorError: Cannot connect to host localhost:{port} ssl:default",
            f"Error: connect ECONNREFUSED ::1:{port}",
            f"HTTPConnectionPool(host='localhost', port={port}): [Errno 111] Connection refused",
        ]
        for message in messages:
            assert box.likely_cause(message).endswith(f"Pass --allow-port {port}.")
        assert sandbox(ports=[port]).likely_cause(messages[0]) is None
        assert sandbox(enabled=False).likely_cause(messages[0]) is None
        assert heard == []
    assert box.likely_cause(messages[0]) is None


@pytest.mark.parametrize("name", ["~/.settings/my app.ini", "{home}/.settings/my app.ini"])
def test_the_suggested_path_flag_is_the_cure(tree, home, name):
    write(home, {".settings/my app.ini": "found"})
    command = [PYTHON, "-c", f"import os; print(open(os.path.expanduser({name.format(home=home)!r})).read())"]
    cause = sandbox().likely_cause(run_in(sandbox(), command, tree).output)
    assert cause.endswith(f"--allow-path '{home}/.settings/my app.ini'.")
    assert run_in(sandbox(paths=[f"{home}/.settings/my app.ini"]), command, tree).output == "found\n"


def test_a_folder_that_the_sandbox_cannot_enter_is_named():
    output = "bwrap: Can't find source path /home/other/app/.git/objects: Permission denied\n"
    assert "/home/other/app/.git/objects. Run Gauntlet as the user who owns it." in sandbox().likely_cause(output)


def test_a_withheld_variable_is_named_unless_it_is_a_model_key(tree, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "value")
    output = run_in(sandbox(), [PYTHON, "-c", "import os; os.environ['DATABASE_URL']"], tree).output
    assert sandbox().likely_cause(output).endswith("Pass --allow-variable DATABASE_URL.")
    assert sandbox(variables=["DATABASE_URL"]).likely_cause(output) is None
    assert sandbox(key_variables=["DATABASE_URL"]).likely_cause(output) is None


def test_a_failed_name_lookup_points_to_the_network():
    output = "socket.gaierror: [Errno -3] Temporary failure in name resolution"
    assert sandbox().likely_cause(output).endswith("Pass --allow-network.")
    assert sandbox(network=True).likely_cause(output) is None


def test_a_projects_own_failures_get_no_hint(tmp_path, home):
    write(tmp_path, {"checkout/.env": "x"})
    output = f"""AssertionError: expected 8080, and the request was refused
        KeyError: 'NEVER_SET_ANYWHERE'
        FileNotFoundError: [Errno 2] No such file or directory: '{home}/not-there-outside-either'
        No such file: {tmp_path}/checkout/.env or /dev/tty or /tmp or /\0 or /{"x" * 1000}
        /bin/sh: 1: tool: not found"""
    assert sandbox(hidden=[tmp_path / "checkout"]).likely_cause(output) is None
