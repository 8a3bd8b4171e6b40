"""Ordinary calls through each real CLI and SDK."""

import re

import pytest

from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.records.calls import Tokens
from gauntlet.core.sandbox.policy import Sandbox

import support
from support.model_server import CACHED_TOKENS, DUMMY_KEY, INPUT_TOKENS, OUTPUT_TOKENS, Reply
from support.runtimes import ANSWER, CLIENTS, CLIS, DONE, only

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reuse_probes")]
# Dollars per million tokens.
CLAUDE_PRICES = {"fresh": 4, "cached": 0.2, "output": 20}
GPT_PRICES = {"fresh": 5, "cached": 0.5, "output": 30}
LOGGED_WRITES = {
    "claude": r"Write\nfile_path: .*pkg/é.py\ncontent: print.*\n-> File created successfully.*",
    "codex": r"apply_patch\n.*Add File: pkg/é.py\n\+print.*\n-> .*Success.*",
    "sdk": r"write\npath: pkg/é.py\ncontent: print.*\n-> Written\.",
}
BUSY = Reply(run="sleep 0.2")


def price_of_one_reply(client):
    prices = CLAUDE_PRICES if client in ("claude", "anthropic") else GPT_PRICES
    fresh = (INPUT_TOKENS - CACHED_TOKENS) * prices["fresh"]
    return (fresh + CACHED_TOKENS * prices["cached"] + OUTPUT_TOKENS * prices["output"]) / 1e6


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("client", CLIENTS)
def test_an_author_writes_runs_and_answers(user, client, sandboxed):
    user.configure(only(client), {"sandbox": {"enabled": sandboxed}})
    script = [Reply(writes={"pkg/é.py": "print('hé')\n"}), Reply(run="python3 pkg/é.py; exit 3"), DONE]

    assert user.call(script) == ANSWER

    assert "Exit code 3.\nhé" in user.results[1]
    assert sorted(path.name for path in user.worktree.iterdir()) == [".git", "app.py", "pkg"]
    assert "é.py" in user.shown[0]
    assert user.shown[1] == "run python3 pkg/é.py; exit 3"
    (write,) = [entry for entry in user.logged if "print('hé')" in entry]
    assert re.fullmatch(LOGGED_WRITES.get(client, LOGGED_WRITES["sdk"]), write, re.DOTALL), write
    runs = [entry for entry in user.logged if "Exit code 3." in entry]
    assert runs == ["run\ncommand: python3 pkg/é.py; exit 3\n-> Exit code 3.\nhé\n"]
    first = user.server.asked[0]
    assert "You are the role under test." in first.text
    assert DUMMY_KEY in first.headers.get("x-api-key", first.headers.get("authorization"))
    assert user.meter.tokens == Tokens(input=3 * INPUT_TOKENS, cached=3 * CACHED_TOKENS, output=3 * OUTPUT_TOKENS)
    assert user.meter.cost_usd == pytest.approx(3 * price_of_one_reply(client))


@pytest.mark.parametrize("client", CLIENTS)
def test_prose_comes_back_as_it_is_whatever_it_says(user, client):
    user.configure(only(client))
    prose = "API Error: 529 Overloaded. You've hit your usage limit. Prompt is too long."
    assert user.call([Reply(text=prose)]) == prose
    assert len(user.tries) == 1


def test_an_answer_that_claude_keeps_refusing_comes_back_for_repair(user):
    user.configure(only("claude"))
    assert user.call([Reply(answer={"summary": 5})]) == {"summary": 5}


@pytest.mark.parametrize("client", [*CLIS, "chat"])
def test_a_fault_of_the_machine_in_an_authors_command_ends_the_call(user, client, monkeypatch):
    async def on_a_full_disk(*args, **options):
        raise MachineFault("The disk is full.")

    monkeypatch.setattr(Sandbox, "run", on_a_full_disk)
    user.configure(only(client))
    with pytest.raises(MachineFault):
        user.call([BUSY, DONE])


@pytest.mark.parametrize("client", CLIS)
def test_a_clis_own_edits_keep_line_ends(user, client):
    user.configure(only(client))
    support.write(user.worktree, {"dos.py": "a\r\nb\r\nc\r\n"})
    edit = [("apply_patch", "*** Begin Patch\n*** Update File: dos.py\n@@\n a\n-b\n+x\n+y\n*** End Patch")]
    if client == "claude":
        edit = [
            ("Read", {"file_path": "dos.py"}),
            ("Edit", {"file_path": "dos.py", "old_string": "b", "new_string": "x\ny"}),
        ]
    user.call([*(Reply(calls=[call]) for call in edit), DONE])
    assert (user.worktree / "dos.py").read_bytes() == b"a\r\nx\r\ny\r\nc\r\n"


@pytest.mark.parametrize(
    ("client", "call", "logged"),
    [
        ("claude", ("Read", {"file_path": "missing.py"}), "does not exist"),
        ("codex", ("apply_patch", "*** Begin Patch\n*** Delete File: missing.py\n*** End Patch"), "failed"),
    ],
)
def test_a_failure_of_a_clis_own_tool_is_logged(user, client, call, logged):
    user.configure(only(client))
    user.call([Reply(calls=[call]), BUSY, DONE])  # Codex drops what it has not sent by the end, so give it a moment.
    (entry,) = [entry for entry in user.logged if "missing.py" in entry]
    assert entry.startswith(f"{call[0]}\n")
    assert logged in entry.partition("\n-> ")[2]


def test_claude_can_write_the_project_files_that_its_own_tools_refuse(user):
    user.configure(only("claude"))
    user.call([Reply(calls=[("mcp__gauntlet__write", {"path": ".npmrc", "content": "fund=false\n"})]), DONE])
    assert (user.worktree / ".npmrc").read_text() == "fund=false\n"


@pytest.mark.parametrize("client", CLIS)
def test_a_cli_passes_a_full_page_of_output_on(user, client):
    user.configure(only(client))
    user.call([Reply(run="seq 10000 14500"), DONE])
    assert "\n".join(map(str, range(10000, 14501))) in user.results[0]
