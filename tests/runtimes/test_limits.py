"""The limits on a call's turns, money and time, through each real CLI and SDK."""

import asyncio

import pytest

from gauntlet.runtimes.base import ErrorKind

from support.model_server import OUTPUT_TOKENS, Reply
from support.runtimes import CLIS, DONE, EVERY, only

slow = pytest.mark.slow
BUSY = Reply(run="sleep 0.2")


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
