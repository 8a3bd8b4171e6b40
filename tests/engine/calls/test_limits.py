import asyncio

import pytest

from gauntlet.core.config import load_settings
from gauntlet.core.records.calls import Call, Route, Step
from gauntlet.core.status import Paused
from gauntlet.engine.calls.limits import Budget
from gauntlet.runtimes.base import ErrorKind, ModelError
from gauntlet.runtimes.replay import Replay

from support.loop import (
    build,
    build_in_process,
    plan,
    resume,
    script,
    task,
)


def failing_first(monkeypatch, step, trouble, times):
    """The step's first tries write its files and spend a dollar, and then end in `trouble`."""
    answer, faults = Replay.run, [trouble] * times

    async def run(self, request, model, meter):
        answered = await answer(self, request, model, meter)
        if request.step.name.startswith(step) and faults:
            meter.cost_usd = 1
            raise ModelError(faults.pop(), "scripted")
        return answered

    monkeypatch.setattr(Replay, "run", run)


@pytest.mark.parametrize("counted", [False, True])
def test_a_subscription_counts_against_the_budget_only_when_one_was_given(counted):
    route = Route(runtime="claude", model="opus", account="subscription")
    spent = Call(step=Step(role="qa"), route=route, started=0, seconds=1, cost_usd=5)

    async def allowance():
        budget = Budget(load_settings({"budget_usd": 5, "budget_counts_subscriptions": counted}), [spent])
        try:
            async with budget.queue(spent.step), budget.hold(route, 2, spent.step) as allowed:
                return allowed
        except Paused:
            return None

    assert asyncio.run(allowance()) == (None if counted else 2)


def test_the_last_of_the_budget_goes_to_the_call_that_was_first_in_line():
    route, first, second = Route(runtime="openai", model="gpt", account="api"), Step(role="tester"), Step(role="qa")
    served = []

    async def call(budget, step, set_up_seconds):
        async with budget.queue(step):
            await asyncio.sleep(set_up_seconds)
            async with budget.hold(route, 2, step):
                served.append(step)

    async def both():
        budget = Budget(load_settings({"budget_usd": 3}), [])
        await asyncio.gather(call(budget, first, 0.05), call(budget, second, 0))

    asyncio.run(both())
    assert served == [first, second]


@pytest.mark.parametrize(("spent", "shares"), [(0, [10, 10]), (1, [4.75] * 4), (2, [6, 6, 6]), (4, [10])])
def test_calls_share_a_small_budget_once_their_cost_is_known(spent, shares):
    route, held = Route(runtime="openai", model="gpt", account="api"), []
    earlier = Call(step=Step(role="architect"), route=route, started=0, seconds=1, cost_usd=spent)

    async def call(budget, step):
        async with budget.queue(step), budget.hold(route, 10, step) as allowed:
            held.append(allowed)
            await asyncio.Future()

    async def four_at_once():
        budget = Budget(load_settings({"budget_usd": 20}), [earlier])
        calls = [asyncio.create_task(call(budget, Step(role="coder", label=label))) for label in "abcd"]
        await asyncio.wait(calls, timeout=0.05)
        return list(held)

    assert asyncio.run(four_at_once()) == shares


@pytest.mark.slow
def test_a_rate_limit_narrows_the_calls_in_flight(tmp_path, monkeypatch):
    failing_first(monkeypatch, "architect", ErrorKind.RATE_LIMITED, 1)
    answers = script(architect=[plan(*(task(f"T{n}") for n in range(3)))])
    answers["coder"][0]["seconds"] = answers["tester:acceptance"][0]["seconds"] = 1
    receipt = build_in_process(tmp_path, answers)
    first, *_, fourth = (call for call in receipt.calls if call.step.label)
    assert (receipt.status, receipt.iterations) == ("clean", 1)
    assert fourth.started >= first.started + first.seconds - 0.01


@pytest.mark.slow
def test_the_budget_pauses_before_the_cap_counting_calls_in_flight(tmp_path):
    answers = script(architect=[plan(*(task(f"T{n}") for n in range(4)))])
    answers = {key: [entry | {"cost_usd": 1, "seconds": 0.1} for entry in entries] for key, entries in answers.items()}
    paused = build(tmp_path, answers, "--budget", 3.5)
    assert (paused.code, paused["cost_usd"], paused["calls"]) == (4, 3, 3)
    assert "Budget: $3.50" in paused.stderr
    assert resume(tmp_path)["calls"] == 3
    ended = resume(tmp_path, "--budget", 9)
    assert (ended["status"], ended["cost_usd"], ended["calls"]) == ("clean", 9, 9)
