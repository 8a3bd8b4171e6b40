"""A call waits for room in the budget, and for a free slot."""

import asyncio
from types import SimpleNamespace

import pytest

from gauntlet.core.config import load_settings
from gauntlet.core.records.calls import Call, Route, Step
from gauntlet.core.status import Paused
from gauntlet.engine.calls.limits import Budget
from gauntlet.runtimes.base import ErrorKind

from support.isolation import isolated_folder
from support.loop import (
    build,
    build_in_process,
    plan,
    resume,
    script,
    task,
)
from support.model_errors import fail_first_tries

API = Route(runtime="openai", model="gpt", account="api")
SUBSCRIPTION = Route(runtime="claude", model="opus", account="subscription")


def earlier_call(route, cost_usd):
    return Call(step=Step(role="architect"), route=route, started=0, seconds=1, cost_usd=cost_usd)


async def allowance_after_a_subscription_spent_the_budget(counts_subscriptions):
    settings = load_settings({"budget_usd": 5, "budget_counts_subscriptions": counts_subscriptions})
    budget = Budget(settings, [earlier_call(SUBSCRIPTION, 5)])
    step = Step(role="qa")
    async with budget.queue(step), budget.hold(SUBSCRIPTION, 2, step) as allowed:
        return allowed


def test_a_subscription_does_not_count_against_the_default_budget():
    assert asyncio.run(allowance_after_a_subscription_spent_the_budget(counts_subscriptions=False)) == 2


def test_a_subscription_counts_against_a_budget_that_the_user_gave():
    with pytest.raises(Paused):
        asyncio.run(allowance_after_a_subscription_spent_the_budget(counts_subscriptions=True))


def test_the_last_of_the_budget_goes_to_the_call_that_was_first_in_line():
    first = Step(role="tester")
    second = Step(role="qa")
    served = []

    async def call(budget, step, set_up_seconds):
        async with budget.queue(step):
            await asyncio.sleep(set_up_seconds)
            async with budget.hold(API, 2, step):
                served.append(step)

    async def both():
        budget = Budget(load_settings({"budget_usd": 3}), [])
        await asyncio.gather(call(budget, first, 0.05), call(budget, second, 0))

    asyncio.run(both())
    assert served == [first, second]


@pytest.mark.parametrize(
    ("spent", "expected_shares"),
    [
        pytest.param(0, [10, 10], id="no cost is known, so each gets all that it asks for"),
        pytest.param(1, [4.75] * 4, id="calls are cheap, so all four share"),
        pytest.param(2, [6, 6, 6], id="a share is three times the dearest call"),
        pytest.param(4, [10], id="there is room for only one share"),
    ],
)
def test_calls_share_a_small_budget_once_their_cost_is_known(spent, expected_shares):
    shares = []

    async def endless_call(budget, step):
        async with budget.queue(step), budget.hold(API, 10, step) as allowed:
            shares.append(allowed)
            await asyncio.Future()

    async def four_at_once():
        budget = Budget(load_settings({"budget_usd": 20}), [earlier_call(API, spent)])
        calls = [asyncio.create_task(endless_call(budget, Step(role="coder", label=label))) for label in "abcd"]
        await asyncio.wait(calls, timeout=0.05)
        return list(shares)  # A copy, since the waiting calls get shares as the others are cancelled.

    assert asyncio.run(four_at_once()) == expected_shares


@pytest.fixture(scope="module")
def nine_dollars(tmp_path_factory):
    """A build of nine $1 calls. It gets $3.50, is resumed as it is, and is then given $9."""
    answers = script(architect=[plan(task("T0"), task("T1"), task("T2"), task("T3"))])
    for key, entries in answers.items():
        answers[key] = [entry | {"cost_usd": 1, "seconds": 0.1} for entry in entries]
    with isolated_folder(tmp_path_factory) as folder:
        return SimpleNamespace(
            paused=build(folder, answers, "--budget", 3.5),
            resumed=resume(folder),
            raised=resume(folder, "--budget", 9),
        )


@pytest.mark.slow
def test_a_run_pauses_before_calls_in_parallel_can_pass_its_budget(nine_dollars):
    paused = nine_dollars.paused
    assert paused.code == 4, paused["reason"]
    assert paused["cost_usd"] == 3
    assert paused["calls"] == 3
    assert "Budget: $3.50" in paused.stderr


@pytest.mark.slow
def test_a_resume_with_the_same_budget_makes_no_call(nine_dollars):
    assert nine_dollars.resumed["calls"] == 3


@pytest.mark.slow
def test_a_higher_budget_includes_what_is_already_spent(nine_dollars):
    raised = nine_dollars.raised
    assert raised["status"] == "clean", raised["reason"]
    assert raised["cost_usd"] == 9
    assert raised["calls"] == 9


@pytest.mark.slow
def test_fewer_calls_run_at_once_after_a_rate_limit(tmp_path, monkeypatch):
    fail_first_tries(monkeypatch, "architect", ErrorKind.RATE_LIMITED)
    answers = script(architect=[plan(task("T0"), task("T1"), task("T2"))])
    answers["coder"][0]["seconds"] = 1
    answers["tester:acceptance"][0]["seconds"] = 1

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    assert receipt.iterations == 1
    # With no rate limit, the three tasks and the acceptance tests would all start together.
    first, *_, fourth = [call for call in receipt.calls if call.step.label]
    assert fourth.started >= first.started + first.seconds - 0.01
