"""A failure that the sandbox caused names the flag that cures it. A project's own failure gets no hint."""

import pytest

from support import write
from support.platforms import PYTHON, echo_server, python, run_in, sandbox, scrubbed

FAILED_LOOKUP = "socket.gaierror: [Errno -3] Temporary failure in name resolution"


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """A sandbox with the default settings."""
    with scrubbed(tmp_path_factory.mktemp("home")):
        return sandbox()


@pytest.fixture
def served_port():
    with echo_server() as (port, heard):
        yield port
    assert heard == [], "Finding out whether a port is served must not connect to it."


def refusal(port):
    return f"Error: connect ECONNREFUSED ::1:{port}"


def test_a_refused_connection_names_the_port(box, tree, served_port):
    write(tree, {"client.py": f"import socket\nsocket.create_connection(('localhost', {served_port}))"})
    output = run_in(box, [PYTHON, "client.py"], tree).output
    assert box.likely_cause(output).endswith(f"Pass --allow-port {served_port}.")


@pytest.mark.parametrize(
    "message",
    [
        'connection to server at "localhost" (127.0.0.1), port {port} failed: Connection refused',
        "OSError: Multiple exceptions: [Errno 111] Connect call failed ('::1', {port}, 0, 0)",
        "ClientConnectorError: Cannot connect to host localhost:{port} ssl:default",
        "Error: connect ECONNREFUSED ::1:{port}",
        "HTTPConnectionPool(host='localhost', port={port}): [Errno 111] Connection refused",
    ],
    ids=["libpq", "asyncio", "aiohttp", "node", "urllib3"],
)
def test_the_port_is_found_in_each_librarys_wording(box, served_port, message):
    assert box.likely_cause(message.format(port=served_port)).endswith(f"Pass --allow-port {served_port}.")


def test_a_port_that_is_already_allowed_gets_no_hint(served_port):
    assert sandbox(ports=[served_port]).likely_cause(refusal(served_port)) is None


def test_a_refusal_with_the_sandbox_off_gets_no_hint(served_port):
    assert sandbox(enabled=False).likely_cause(refusal(served_port)) is None


def test_a_port_that_nothing_serves_gets_no_hint(box):
    with echo_server() as (port, _):
        pass
    assert box.likely_cause(refusal(port)) is None


@pytest.mark.parametrize("name", ["~/.settings/my app.ini", "{home}/.settings/my app.ini"])
def test_the_suggested_path_flag_is_the_cure(tree, home, name):
    write(home, {".settings/my app.ini": "found"})
    command = [PYTHON, "-c", f"import os; print(open(os.path.expanduser({name.format(home=home)!r})).read())"]
    cause = sandbox().likely_cause(run_in(sandbox(), command, tree).output)
    assert cause.endswith(f"--allow-path '{home}/.settings/my app.ini'.")
    assert run_in(sandbox(paths=[f"{home}/.settings/my app.ini"]), command, tree).output == "found\n"


def test_a_folder_that_the_sandbox_cannot_enter_is_named(box):
    output = "bwrap: Can't find source path /home/other/app/.git/objects: Permission denied\n"
    assert "/home/other/app/.git/objects. Run Gauntlet as the user who owns it." in box.likely_cause(output)


def test_a_withheld_variable_is_named(tree, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "value")
    box = sandbox()
    output = run_in(box, python("import os; os.environ['DATABASE_URL']"), tree).output
    assert box.likely_cause(output).endswith("Pass --allow-variable DATABASE_URL.")


@pytest.mark.parametrize("setting", ["variables", "key_variables"])
def test_a_variable_that_is_allowed_or_is_a_model_key_gets_no_hint(monkeypatch, setting):
    monkeypatch.setenv("DATABASE_URL", "value")
    assert sandbox(**{setting: ["DATABASE_URL"]}).likely_cause("KeyError: 'DATABASE_URL'") is None


def test_a_failed_name_lookup_points_to_the_network(box):
    assert box.likely_cause(FAILED_LOOKUP).endswith("Pass --allow-network.")


def test_a_failed_name_lookup_gets_no_hint_once_the_network_is_allowed():
    assert sandbox(network=True).likely_cause(FAILED_LOOKUP) is None


def test_a_projects_own_failures_get_no_hint(tmp_path, home):
    write(tmp_path, {"checkout/.env": "x"})
    output = f"""AssertionError: expected 8080, and the request was refused
        KeyError: 'NEVER_SET_ANYWHERE'
        FileNotFoundError: [Errno 2] No such file or directory: '{home}/not-there-outside-either'
        No such file: {tmp_path}/checkout/.env or /dev/tty or /tmp or /\0 or /{"x" * 1000}
        /bin/sh: 1: tool: not found"""
    assert sandbox(hidden=[tmp_path / "checkout"]).likely_cause(output) is None
