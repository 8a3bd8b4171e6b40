"""The fixtures of the plugin's tests."""

import subprocess

import pytest

from support.platforms import eventually
from support.plugin_session import Session


@pytest.fixture
def session(tmp_path, monkeypatch):
    """A session whose run is live. A shell that has the mailbox on its command line stands for the engine."""
    session = Session(tmp_path, monkeypatch)
    with subprocess.Popen(["sh", "-c", "read line", session.mailbox.folder], stdin=subprocess.PIPE) as engine:
        session.mailbox.put("engine", engine.pid)
        assert eventually(session.mailbox.is_live)
        yield session
