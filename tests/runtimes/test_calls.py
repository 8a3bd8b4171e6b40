"""Ordinary calls through each real CLI and SDK."""

import asyncio
import inspect
import json

import jsonschema
import pytest

from gauntlet.core.processes import process
from gauntlet.core.processes.machine_faults import MachineFault
from gauntlet.core.records import answers
from gauntlet.core.records.calls import Tokens
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.runtimes.base import ErrorKind
from gauntlet.runtimes.schemas import schema_of

import support
from support.model_server import CACHED_TOKENS, DUMMY_KEY, INPUT_TOKENS, OUTPUT_TOKENS, Reply
from support.runtimes import CLIS, DONE, EVERY, SDKS, bench_fixture, only

__all__ = ["bench_fixture"]
slow = pytest.mark.slow
ANSWER_TYPES = [
    kind for _, kind in inspect.getmembers(answers, inspect.isclass) if issubclass(kind, answers.AnswerModel)
]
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
@pytest.mark.parametrize("client", EVERY)
def test_an_unknown_model_has_an_unknown_price_and_the_turn_cap_bounds_it(bench, client):
    models = {name: {"model": "home-made"} for name in ("claude", "codex", "anthropic", "openai")}
    bench.configure(only(client), {"runtimes": models, "call": {"max_turns": 3, "max_budget_usd": 5}})

    assert bench.fault([BUSY]).kind is ErrorKind.TURN_LIMIT

    assert 3 <= len(bench.server.asked) <= (4 if client == "codex" else 3)  # Its usage arrives a moment late.
    assert bench.meter.tokens.output >= 3 * OUTPUT_TOKENS
    assert bench.meter.cost_usd is None


@slow
@pytest.mark.parametrize("client", EVERY)
def test_the_dollar_cap_ends_a_call(bench, client):
    bench.configure(only(client), {"call": {"max_budget_usd": 0.04}})
    assert bench.fault([BUSY]).kind is ErrorKind.SPEND_LIMIT
    assert 0.04 <= bench.meter.cost_usd < 0.09


@slow
@pytest.mark.parametrize("client", EVERY)
def test_an_answer_on_the_last_turn_is_kept(bench, client):
    bench.configure(only(client), {"call": {"max_turns": 2}})
    assert bench.call([BUSY, DONE]) == {"summary": "Done."}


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
@pytest.mark.parametrize("client", [*CLIS, "chat"])
def test_a_cancelled_call_ends_its_command_and_still_counts(bench, client):
    bench.configure(only(client))
    bench.server.script = [Reply(run="while true; do echo >> beats; sleep 0.05; done")]
    beats = bench.worktree / "beats"

    async def interrupt():
        call = asyncio.create_task(bench.calling())
        while not (call.done() or (beats.exists() and bench.meter.tokens.output == OUTPUT_TOKENS)):
            await asyncio.sleep(0.02)
        call.cancel()
        await asyncio.wait([call])
        size = beats.stat().st_size
        await asyncio.sleep(0.3)
        return size

    assert asyncio.run(asyncio.wait_for(interrupt(), 60)) == beats.stat().st_size
    assert bench.meter.cost_usd > 0.02


@slow
@pytest.mark.parametrize("client", EVERY)
def test_the_time_cap_ends_a_call(bench, client):
    bench.configure(only(client), {"call": {"max_time_minutes": 0.015}})
    assert bench.fault([Reply(run="sleep 60")]).kind is ErrorKind.TIME_LIMIT
    assert len(bench.tries) == 1


@slow
@pytest.mark.parametrize("client", CLIS)
def test_command_lines_are_short_and_hold_no_key(bench, client, home, monkeypatch):
    started = []

    def recording(command, run=process.run, **options):
        started.append((command, options["env"]))
        return run(command, **options)

    monkeypatch.setattr(process, "run", recording)
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    bench.configure(only(client))
    long_text = "Say é. \udce9" * 10_000

    bench.call([DONE], system=long_text, prompt=long_text)

    command, env = started[-1]
    line = " ".join(command)
    assert len(line) < 4000
    assert not any(each in line for each in (DUMMY_KEY, env["GAUNTLET_TOOLS_TOKEN"], '"', "%", "\n"))
    assert not {"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"} & env.keys()
    assert list(env.values()).count(DUMMY_KEY) == 1
    assert bench.server.asked[0].text.count("Say é.") == 20_000
    assert not [path for path in home.rglob("*") if path.is_file() and DUMMY_KEY.encode() in path.read_bytes()]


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


@slow
def test_a_server_that_neither_streams_nor_counts_tokens(bench):
    bench.configure(only("chat"))
    call = {"function": {"name": "read", "arguments": '{"path": "app.py"}'}}
    messages = [{"content": None, "tool_calls": [call]}, {"content": '{"summary": "Done."}'}]
    script = [Reply(whole={"choices": [{"message": each, "finish_reason": "stop"}]}) for each in messages]
    assert bench.call(script) == {"summary": "Done."}
    assert (bench.results, bench.meter.cost_usd) == (["1\tANSWER = 42\n"], None)


@slow
@pytest.mark.parametrize("client", SDKS)
def test_reasoning_goes_back_with_the_results_of_its_calls(bench, client):
    bench.configure(only(client))
    calls = [("read", {"path": "app.py"}), ("search", {"pattern": "ANSWER"})]

    bench.call([Reply(thought="Look twice.", text="\n\n", calls=calls), DONE])

    assert bench.results == ["1\tANSWER = 42\n", "app.py:1:ANSWER = 42\n"]
    assert "Look twice." in bench.server.asked[1].text
    if client == "anthropic":  # Which rejects a blank text block, even one of its own.
        blocks = bench.server.asked[1].body["messages"][1]["content"]
        assert [block["type"] for block in blocks] == ["thinking", "tool_use", "tool_use"]


@slow
@pytest.mark.parametrize(
    "marks",
    [[{"index": 0, "id": "a"}, {"index": 0, "id": "b"}], [{"id": "a"}, {"id": "b"}], [{"id": ""}, {"id": ""}]],
    ids=["one index for all", "no index", "no id either"],
)
def test_a_compatible_server_gets_its_own_message_back_whole(bench, marks):
    bench.configure(only("chat"))
    signed, thought = {"google": {"thought_signature": "sealed"}}, {"type": "reasoning.text", "index": 0}
    deltas = [
        {"role": "assistant", "channel": "analysis", "reasoning_details": [thought | {"text": "Look"}]},
        {"role": "assistant", "reasoning_details": [thought | {"text": " twice."}, thought | {"signature": "s"}]},
        {"tool_calls": [marks[0] | {"function": {"name": "read", "arguments": '{"path": '}, "extra_content": signed}]},
        {"tool_calls": [{"function": {"arguments": '"app.py"}'}}]},
        {"tool_calls": [marks[1] | {"function": {"name": "read", "arguments": "{not json"}}]},
    ]
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]

    bench.call([Reply(events=[{"choices": [choice]} for choice in choices]), DONE])

    _, _, message, *results = bench.server.asked[1].body["messages"]
    assert [call.pop("id") for call in message["tool_calls"]] == [result["tool_call_id"] for result in results]
    assert message == {
        "role": "assistant",
        "content": "",
        "reasoning_details": [thought | {"text": "Look twice.", "signature": "s"}],
        "tool_calls": [
            {
                "type": "function",
                "function": {"name": "read", "arguments": '{"path": "app.py"}'},
                "extra_content": signed,
            },
            {"type": "function", "function": {"name": "read", "arguments": "{}"}},
        ],
    }
    assert (results[0]["content"], results[1]["content"][:6]) == ("1\tANSWER = 42\n", "Error:")


@slow
def test_codex_neither_polls_a_long_command_nor_sleeps(bench):
    bench.configure(only("codex"))
    bench.call([DONE], escalated=True)
    assert "still running. Defaults to 1800000 ms" in bench.server.asked[0].text
    assert "sleep" not in bench.server.asked[0].tools


@slow
def test_the_apis_are_asked_to_cache_the_prompt(bench):
    bench.configure(only("anthropic"))
    bench.call([DONE])
    bench.configure(only("responses"))
    bench.call([DONE])
    bench.call([DONE], prompt="Another task.")

    anthropic, first, second = (asked.body for asked in bench.server.asked)
    assert anthropic["cache_control"] == anthropic["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert first["prompt_cache_key"] == second["prompt_cache_key"]
    assert first["store"] is False


@slow
def test_a_local_model_needs_no_key_and_gets_none(bench):
    local = {"model": "qwen", "base_url": f"{bench.server.url}/v1"}
    bench.configure({"runtimes": {"mine": local}, "roles": {"coder": {"runtime": "mine"}}})

    fenced = Reply(text='```json\n{"summary": "Done."}\n```')
    assert bench.call([Reply(calls=[("read", "{not json")]), Reply(text="All done!"), fenced]) == {"summary": "Done."}

    with_tools, _, without = bench.server.asked
    assert (with_tools.wire, with_tools.schema) == ("chat", None)
    assert DUMMY_KEY not in json.dumps(with_tools.headers)
    assert (without.tools, without.schema) == ({}, schema_of(answers.Work))
    assert without.results[0].startswith("Error:")
    assert (bench.tries[0][0].account, bench.meter.cost_usd) == ("local", None)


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


def nodes(schema):
    yield schema
    for child in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", []),
        *filter(None, [schema.get("items")]),
    ]:
        yield from nodes(child)


@pytest.mark.parametrize("kind", ANSWER_TYPES)
def test_schemas_keep_to_what_strict_modes_accept(kind):
    schema = schema_of(kind)
    jsonschema.Draft7Validator.check_schema(schema)
    allowed = {"title", "type", "description", "enum", "anyOf", "items", "properties", "required"}
    for node in nodes(schema):
        assert node.keys() - allowed <= {"additionalProperties"}
        if node.get("type") == "object":
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
    assert sum("anyOf" in node for node in nodes(schema)) <= 16  # Anthropic's limit on unions.


def test_a_schema_keeps_every_field_and_explains_its_bounds():
    task = answers.Task(id="T1", title="Add")
    plan = answers.Plan(
        requirements=[{"id": "R1", "text": "Adds."}], tasks=[task.model_copy(update={"covers": ["R1"]})]
    )
    jsonschema.validate(plan.model_dump(), schema_of(answers.Plan))
    fields = schema_of(answers.Task)["properties"]
    assert fields.keys() == answers.Task.model_fields.keys()
    assert "pattern" in fields["id"]["description"]
