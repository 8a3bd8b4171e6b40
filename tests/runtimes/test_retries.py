"""Retries, waits and fallbacks after a transient error, through the real CLIs and SDKs."""

import socket
import time

import pytest

from gauntlet.core.status import Paused

from support.model_server import Reply
from support.runtimes import CLIS, DONE, EVERY, SDKS, only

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
