"""Models that cannot call tools."""

import pytest

import support
from support.model_server import Reply
from support.runtimes import SDKS, only

slow = pytest.mark.slow


def without_tools(client):
    return only(client), {"runtimes": {name: {"tools": False} for name in ("anthropic", "openai")}}


def giving(files):
    return Reply(answer={"summary": "Done.", "files": [{"path": k, "content": v} for k, v in files.items()]})


@slow
@pytest.mark.parametrize("client", SDKS)
def test_a_model_without_tools_sees_and_returns_whole_files(bench, client):
    bench.configure(*without_tools(client))
    support.write(bench.worktree, {"dos.py": "a = 1\r\n"})

    assert bench.call([giving({"new/b.py": "b\n", "dos.py": "a = 2\n", "app.py": None})]) == {"summary": "Done."}

    (asked,) = bench.server.asked
    assert (asked.tools, "files" in asked.schema["required"], "ANSWER = 42" in asked.text) == ({}, True, True)
    assert (bench.worktree / "new/b.py").read_bytes() == b"b\n"
    assert (bench.worktree / "dos.py").read_bytes() == b"a = 2\r\n"
    assert not (bench.worktree / "app.py").exists()


@slow
@pytest.mark.parametrize("path", ["../outside.py", ".git/config", "unseen.py"])
def test_a_model_without_tools_cannot_write_where_it_cannot_see(bench, path):
    bench.configure(*without_tools("chat"))
    support.write(bench.worktree, {"unseen.py": "x = 1\n" * 20_000})
    before = support.snapshot(bench.worktree)

    answer = bench.call([giving({"app.py": "", path: "gone"})])

    assert answer.startswith("The files could not be written") and path in answer
    assert support.snapshot(bench.worktree) == before
    assert not (bench.worktree.parent / "outside.py").exists()
