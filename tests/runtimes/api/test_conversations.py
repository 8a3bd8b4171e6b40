"""What the API runtimes send, and how they read the replies of OpenAI-compatible servers."""

import json

import pytest

from gauntlet.core.records import answers
from gauntlet.runtimes.schemas import schema_of

from support.model_server import DUMMY_KEY, Reply
from support.runtimes import DONE, SDKS, only

slow = pytest.mark.slow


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
