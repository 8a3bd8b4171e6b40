"""Ordinary calls through each real CLI and SDK."""

import pytest

from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.records.calls import Tokens
from gauntlet.core.sandbox.policy import Sandbox

import support
from support.model_server import CACHED_TOKENS, DUMMY_KEY, INPUT_TOKENS, OUTPUT_TOKENS, Reply
from support.runtimes import CLIS, DONE, EVERY, only

slow = pytest.mark.slow
BUSY = Reply(run="sleep 0.2")


@slow
@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("client", EVERY)
def test_an_author_writes_runs_and_answers(bench, client, sandboxed):
    bench.configure(only(client), {"sandbox": {"enabled": sandboxed}})
    script = [Reply(writes={"pkg/é.py": "print('hé')\n"}), Reply(run="python3 pkg/é.py; exit 3"), DONE]

    assert bench.call(script) == {"summary": "Done."}

    assert "Exit code 3.\nhé" in bench.results[1]
    assert sorted(path.name for path in bench.worktree.iterdir()) == [".git", "app.py", "pkg"]
    assert "é.py" in bench.shown[0]
    assert bench.shown[1] == "run python3 pkg/é.py; exit 3"
    first = bench.server.asked[0]
    assert "You are the role under test." in first.text
    assert DUMMY_KEY in first.headers.get("x-api-key", first.headers.get("authorization"))
    assert bench.meter.tokens == Tokens(input=3 * INPUT_TOKENS, cached=3 * CACHED_TOKENS, output=3 * OUTPUT_TOKENS)
    # Dollars per million fresh, cached and output tokens.
    fresh, cached, output = (4, 0.2, 20) if client in ("claude", "anthropic") else (5, 0.5, 30)
    each = (INPUT_TOKENS - CACHED_TOKENS) * fresh + CACHED_TOKENS * cached + OUTPUT_TOKENS * output
    assert bench.meter.cost_usd == pytest.approx(3 * each / 1e6)


@slow
@pytest.mark.parametrize("client", EVERY)
def test_prose_comes_back_as_it_is_whatever_it_says(bench, client):
    bench.configure(only(client))
    prose = "API Error: 529 Overloaded. You've hit your usage limit. Prompt is too long."
    assert bench.call([Reply(text=prose)]) == prose
    assert len(bench.tries) == 1


@slow
def test_an_answer_that_claude_keeps_refusing_comes_back_for_repair(bench):
    bench.configure(only("claude"))
    assert bench.call([Reply(answer={"summary": 5})]) == {"summary": 5}


@slow
@pytest.mark.parametrize("client", [*CLIS, "chat"])
def test_a_fault_of_the_machine_in_an_authors_command_ends_the_call(bench, client, monkeypatch):
    async def on_a_full_disk(*args, **options):
        raise MachineFault("The disk is full.")

    monkeypatch.setattr(Sandbox, "run", on_a_full_disk)
    bench.configure(only(client))
    with pytest.raises(MachineFault):
        bench.call([BUSY, DONE])


@slow
@pytest.mark.parametrize("client", CLIS)
def test_a_clis_own_edits_keep_line_ends(bench, client):
    bench.configure(only(client))
    support.write(bench.worktree, {"dos.py": "a\r\nb\r\nc\r\n"})
    edit = [("apply_patch", "*** Begin Patch\n*** Update File: dos.py\n@@\n a\n-b\n+x\n+y\n*** End Patch")]
    if client == "claude":
        edit = [
            ("Read", {"file_path": "dos.py"}),
            ("Edit", {"file_path": "dos.py", "old_string": "b", "new_string": "x\ny"}),
        ]
    bench.call([*(Reply(calls=[call]) for call in edit), DONE])
    assert (bench.worktree / "dos.py").read_bytes() == b"a\r\nx\r\ny\r\nc\r\n"


@slow
def test_claude_can_write_the_project_files_that_its_own_tools_refuse(bench):
    bench.configure(only("claude"))
    bench.call([Reply(calls=[("mcp__gauntlet__write", {"path": ".npmrc", "content": "fund=false\n"})]), DONE])
    assert (bench.worktree / ".npmrc").read_text() == "fund=false\n"


@slow
@pytest.mark.parametrize("client", CLIS)
def test_a_cli_passes_a_full_page_of_output_on(bench, client):
    bench.configure(only(client))
    bench.call([Reply(run="seq 10000 14500"), DONE])
    assert "\n".join(map(str, range(10000, 14501))) in bench.results[0]
