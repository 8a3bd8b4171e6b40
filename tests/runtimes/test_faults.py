"""Each fault of a provider, injected through the real CLIs and SDKs."""

import asyncio
import socket
import time

import pytest

from gauntlet.core.status import GauntletError, Paused
from gauntlet.runtimes.base import ErrorKind

from support.model_server import DUMMY_KEY, OUTPUT_TOKENS, Reply
from support.runtimes import CLIS, DONE, EVERY, SDKS, bench_fixture, log_in, only, proxied

__all__ = ["bench_fixture"]
pytestmark = pytest.mark.slow

OVERLOADED = {"type": "overloaded_error", "code": "server_is_overloaded", "message": "Overloaded"}
PASSING = {
    "529": Reply(status=529, error=OVERLOADED),
    "500": Reply(status=500),
    "429": Reply(status=429, error={"type": "rate_limit_error", "message": "Slow down"}),
    "inside the stream": Reply(error=OVERLOADED),
    "dropped stream": Reply(text="Half of", cut="drop"),
}
ONCE = {"retry": {"attempts": 1}}


def slow_down(seconds):
    return Reply(status=429, error={"type": "rate_limit_error", "message": "Slow"}, headers={"retry-after": seconds})


@pytest.mark.parametrize("fault", PASSING)
@pytest.mark.parametrize("client", EVERY)
def test_a_passing_fault_is_retried_from_a_restored_worktree(bench, client, fault):
    bench.configure(only(client))
    assert bench.call(lambda _: PASSING[fault] if len(bench.tries) == 1 else DONE) == {"summary": "Done."}
    assert (len(bench.tries), bench.resets) == (2, 1)
    assert len(bench.server.asked) <= 4


@pytest.mark.parametrize("client", EVERY)
def test_a_fault_in_mid_call_loses_no_work(bench, client):
    bench.configure(only(client))
    assert bench.call([Reply(run="echo kept"), PASSING["500"], DONE]) == {"summary": "Done."}
    assert "kept" in bench.results[0]
    assert (len(bench.tries), bench.resets) == (1, 0)


@pytest.mark.parametrize("client", EVERY)
def test_a_stall_is_a_passing_fault(bench, client):
    bench.configure(only(client), ONCE, {"retry": {"stall_seconds": 1}})
    with pytest.raises(Paused, match="overloaded"):
        bench.call([Reply(text="Half of", cut="stall")])


@pytest.mark.parametrize("client", CLIS)
def test_a_long_command_is_no_stall(bench, client):
    bench.configure(only(client), ONCE, {"retry": {"stall_seconds": 4}})
    assert bench.call([Reply(run="sleep 4.5"), DONE]) == {"summary": "Done."}


@pytest.mark.parametrize("client", EVERY)
def test_a_server_that_is_down_pauses_the_run(bench, client, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        bench.configure(only(client), ONCE)
        with pytest.raises(Paused, match="overloaded"):
            bench.call([DONE])


@pytest.mark.parametrize("client", EVERY)
def test_retry_after_is_honoured(bench, client):
    bench.configure(only(client))
    moments = []

    def script(_):
        moments.append(time.monotonic())
        return slow_down(1) if len(moments) == 1 else DONE

    assert bench.call(script) == {"summary": "Done."}
    assert moments[1] - moments[0] >= 1


@pytest.mark.parametrize("client", EVERY)
def test_a_long_retry_after_is_not_sat_out(bench, client):
    bench.configure(only(client), {"retry": {"longest_wait_seconds": 0.5}, "call": {"max_time_minutes": 0.5}})
    with pytest.raises(Paused, match="rate limited") as caught:
        bench.call([slow_down(600)])
    if client in SDKS:  # The CLIs do not pass the header on.
        assert caught.value.until == pytest.approx(time.time() + 600, abs=30)
        assert len(bench.server.asked) == 1


def test_lasting_overload_falls_back_through_the_profile_and_then_pauses(bench):
    bench.configure(ONCE)
    with pytest.raises(Paused, match="--resume"):
        bench.call([PASSING["529"]])
    assert [runtime for runtime, _ in bench.routes] == ["codex", "openai", "claude", "anthropic"]
    assert (bench.resets, len(bench.announced)) == (3, 4)
    assert "on openai, which bills the metered API key in OPENAI_API_KEY" in bench.announced[1]


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (Reply(status=401, error={"type": "authentication_error", "message": f"Bad key {DUMMY_KEY}"}), "401"),
        (Reply(status=404, error={"type": "not_found_error", "code": "model_not_found", "message": "No"}), "-5"),
    ],
    ids=["bad key", "unknown model"],
)
@pytest.mark.parametrize("client", EVERY)
def test_a_rejection_is_named_and_not_tried_again(bench, client, reply, named):
    bench.configure(only(client))
    bench.server.script = [reply]

    async def twice():
        for role in ("coder", "weakness_router"):
            with pytest.raises(GauntletError, match=f"rejected.*{named}|{named}.*rejected") as caught:
                await bench.calling(role)
            assert DUMMY_KEY not in str(caught.value)

    asyncio.run(twice())
    assert len(bench.tries) == 1
    assert len({asked.model for asked in bench.server.asked}) == 1


@pytest.mark.parametrize("client", EVERY)
def test_an_account_without_credit_is_rejected(bench, client):
    bench.configure(only(client))
    anthropic = Reply(status=400, error={"type": "invalid_request_error", "message": "Your credit balance is too low"})
    openai = Reply(status=429, error={"type": "insufficient_quota", "code": "insufficient_quota", "message": "Quota"})
    with pytest.raises(GauntletError, match=r"balance|Quota"):
        bench.call(lambda asked: anthropic if asked.wire == "messages" else openai)
    assert len(bench.tries) == 1


@pytest.mark.parametrize("client", ["claude", "codex", "anthropic", "responses"])
def test_a_monthly_spend_cap_is_not_waited_on_like_a_rate_limit(bench, client):
    bench.configure(only(client))
    anthropic = {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}
    error = anthropic if client in ("claude", "anthropic") else {"code": "project_spend_limit_exceeded"}
    with pytest.raises(GauntletError, match=r"rejected.*spend limit"):
        bench.call([Reply(status=429, error=error | {"message": "Past the spend limit"})])
    assert len(bench.tries) == 1


FILTERED = {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"}


@pytest.mark.parametrize(
    ("client", "reply"),
    [
        ("claude", Reply(status=400, error=FILTERED)),
        ("anthropic", Reply(error=FILTERED)),
        ("codex", Reply(error={"code": "cyber_policy", "message": "This content was flagged for possible risk."})),
        ("responses", Reply(error={"code": "bio_policy", "message": "Stopped"})),
        ("responses", Reply(error={"code": "misalignment_policy_violation", "message": "Stopped"})),
    ],
)
def test_a_reply_that_a_policy_stopped_is_neither_repeated_nor_taken_elsewhere(bench, client, reply):
    bench.configure(only(client))
    assert bench.fault([reply]).kind is ErrorKind.REFUSED
    assert len(bench.server.asked) == 1


@pytest.mark.parametrize("client", EVERY)
def test_one_bad_request_in_mid_call_does_not_rule_the_runtime_out(bench, client):
    bench.configure(only(client))
    bad = Reply(status=400, error={"type": "invalid_request_error", "message": "Item 3 is not valid"})

    fault = bench.fault(lambda asked: bad if asked.results else Reply(run="sleep 0.3"))

    assert (fault.kind, "Item 3 is not valid" in fault.detail) == ("bad request", True)
    assert bench.call([DONE]) == {"summary": "Done."}
    assert (len(bench.tries), bench.resets) == (2, 0)


@pytest.mark.parametrize(
    ("wait", "seconds"),
    [("2m30.5s", 150.5), ("1h0m0s", 3600), ("90000ms", 90), ("1 day 2 hours 5 minutes", 93_900), ("2 weeks", None)],
)
def test_a_wait_that_only_the_message_gives_is_honoured(bench, wait, seconds):
    bench.configure(only("responses"))
    error = {"code": "rate_limit_exceeded", "message": f"Rate limit reached. Please try again in {wait}. Visit us."}
    with pytest.raises(Paused, match="rate limited") as caught:
        bench.call([Reply(error=error)])
    assert caught.value.until == (seconds and pytest.approx(time.time() + seconds, abs=15))


def test_a_long_wait_in_mid_call_does_not_use_up_the_calls_time(bench):
    limits = {"wait": True, "retry": {"longest_wait_seconds": 0.1}, "call": {"max_time_minutes": 0.03}}
    bench.configure(only("chat"))
    bench.call([DONE])  # So that no import is counted.
    bench.configure(only("chat"), limits)
    assert bench.call([DONE, Reply(calls=[("read", {"path": "."})]), slow_down(2), DONE]) == {"summary": "Done."}
    assert bench.announced[-1] == "openai is rate limited. Trying again."


@pytest.mark.parametrize("client", CLIS)
def test_a_cli_repeats_a_request_as_often_as_the_settings_say(bench, client):
    bench.configure(only(client), {"retry": {"attempts": 4}})
    assert bench.call([Reply(run="echo kept"), *[PASSING["500"]] * 3, DONE]) == {"summary": "Done."}
    assert len(bench.tries) == 1


@pytest.mark.parametrize("variable", ["ALL_PROXY", "SSL_CERT_FILE"])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # From the SDK's half-made client.
def test_a_network_setting_that_the_sdk_cannot_use_is_named(bench, monkeypatch, variable):
    monkeypatch.setenv(variable, bench.server.url.replace("http", "socks"))
    bench.configure(only("chat"))
    with pytest.raises(GauntletError, match=variable):
        bench.call([DONE])


@pytest.mark.parametrize(
    "body",
    [{"error": "No model is loaded"}, [1], {"choices": [1], "response": {"status": "completed"}}],
)
@pytest.mark.parametrize("client", SDKS)
def test_a_reply_that_makes_no_sense_is_a_fault(bench, client, body):
    bench.configure(only(client), ONCE)
    with pytest.raises(Paused):
        bench.call([Reply(whole=body)])


def too_long(asked):
    if asked.wire == "messages":
        error = {"type": "invalid_request_error", "message": "prompt is too long: 300000 tokens > 200000 maximum"}
        return Reply(status=400, error=error)
    error = {"type": "invalid_request_error", "code": "context_length_exceeded", "message": "Too much."}
    return Reply(status=200 if asked.wire == "responses" else 400, error=error)


@pytest.mark.parametrize(
    ("script", "trouble"),
    [
        (too_long, ErrorKind.CONTEXT_OVERFLOW),
        ([Reply(text='{"summary": "Done."}', stop="truncated")], ErrorKind.TRUNCATED),
        ([Reply(text='{"summary": "Done."}', stop="refused")], ErrorKind.REFUSED),
    ],
    ids=["overflow", "truncation", "refusal"],
)
@pytest.mark.parametrize("client", EVERY)
def test_an_unfinished_answer_is_never_a_success(bench, client, script, trouble):
    bench.configure(only(client))
    assert bench.fault(script).kind is trouble
    assert len(bench.tries) == 1
    if trouble is not ErrorKind.CONTEXT_OVERFLOW and client != "codex":  # Codex drops an unfinished reply's usage.
        assert bench.meter.tokens.output >= OUTPUT_TOKENS


def usage_limit(resets_at):
    limit = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
    claude = Reply(
        status=429,
        error={"type": "rate_limit_error", "message": "Limit"},
        headers={f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()},
    )
    codex = Reply(status=429, error={"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at})
    return lambda asked: claude if asked.wire == "messages" else codex


@pytest.mark.parametrize("hours", [0.1, 50])
@pytest.mark.parametrize("client", CLIS)
def test_a_usage_limit_pauses_until_the_reset_and_spares_the_key(bench, home, client, hours):
    log_in(home)
    bench.configure({"profile": client}, proxied(bench.server))
    resets_at = int(time.time() + hours * 3600)

    with pytest.raises(Paused, match=r"usage limit.*It resets at .*--wait") as caught:
        bench.call(usage_limit(resets_at))

    assert resets_at <= caught.value.until <= resets_at + 60
    assert [(route.runtime, route.account) for route, _ in bench.tries] == [(client, "subscription")]
    assert not any(DUMMY_KEY in str(asked.headers) for asked in bench.server.asked)


@pytest.mark.parametrize("limit", ["allowance", "credits"])
def test_a_plan_without_the_strong_model_escalates_to_the_standard_one(bench, home, limit):
    log_in(home)
    bench.configure({"profile": "claude"}, proxied(bench.server))
    error = {"type": "rate_limit_error", "message": "Credits", "details": {"error_code": "credits_required"}}
    refuse = usage_limit(int(time.time()) + 10**6) if limit == "allowance" else lambda _: Reply(status=429, error=error)

    assert bench.call(lambda asked: refuse(asked) if "fable" in asked.model else DONE, escalated=True)

    assert bench.routes == [("claude", "claude-fable-5-2"), ("claude", "claude-opus-5-6")]


def test_a_usage_limit_can_be_waited_out(bench, home):
    log_in(home)
    bench.configure({"profile": "claude", "wait": True}, ONCE, proxied(bench.server))
    resets = []

    def script(asked):
        resets.append(int(time.time()) + 3)
        return usage_limit(resets[0])(asked) if time.time() < resets[0] else DONE

    assert bench.call(script) == {"summary": "Done."}
    assert (len(bench.tries), bench.resets) == (2, 1)
    assert bench.announced[-1].endswith("Waiting.")
