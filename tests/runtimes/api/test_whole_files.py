"""Models that cannot call tools."""

import pytest

import support
from support.model_server import Reply
from support.runtimes import ANSWER, SDKS, only

pytestmark = pytest.mark.slow


def without_tools(client):
    return only(client), {"runtimes": {name: {"tools": False} for name in ("anthropic", "openai")}}


def giving(files):
    return Reply(answer={"summary": "Done.", "files": [{"path": k, "content": v} for k, v in files.items()]})


@pytest.mark.parametrize("client", SDKS)
def test_a_model_without_tools_sees_and_returns_whole_files(user, client):
    user.configure(*without_tools(client))
    support.write(user.worktree, {"dos.py": "a = 1\r\n"})

    assert user.call([giving({"new/b.py": "b\n", "dos.py": "a = 2\n", "app.py": None})]) == ANSWER

    (asked,) = user.server.asked
    assert asked.tools == {}
    assert "files" in asked.schema["required"]
    assert "ANSWER = 42" in asked.text
    assert (user.worktree / "new/b.py").read_bytes() == b"b\n"
    assert (user.worktree / "dos.py").read_bytes() == b"a = 2\r\n"
    assert not (user.worktree / "app.py").exists()
    assert user.logged[-3:] == ["write\npath: new/b.py", "write\npath: dos.py", "delete\npath: app.py"]


@pytest.mark.parametrize("path", ["../outside.py", ".git/config", "unseen.py"])
def test_a_model_without_tools_cannot_write_where_it_cannot_see(user, path):
    user.configure(*without_tools("chat"))
    support.write(user.worktree, {"unseen.py": "x = 1\n" * 20_000})
    before = support.snapshot(user.worktree)

    answer = user.call([giving({"app.py": "", path: "gone"})])

    assert answer.startswith("The files could not be written")
    assert path in answer
    assert support.snapshot(user.worktree) == before
    assert not (user.worktree.parent / "outside.py").exists()
