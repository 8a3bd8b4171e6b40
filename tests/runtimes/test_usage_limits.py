"""What happens when a subscription's allowance is used up."""

import time

import pytest

from gauntlet.core.status import Paused

from support.model_server import DUMMY_KEY, Reply
from support.runtimes import CLIS, DONE, log_in, proxied

pytestmark = pytest.mark.slow
ONCE = {"retry": {"attempts": 1}}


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
