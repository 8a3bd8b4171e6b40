"""Which of a user's logins and keys a CLI bills."""

import asyncio

import pytest

from gauntlet.core.status import GauntletError
from gauntlet.runtimes.dispatch import Dispatcher

from support.model_server import DUMMY_KEY, Reply
from support.runtimes import CLIS, DONE, LOGIN, log_in, only

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("account", "billed"), [("auto", "subscription"), ("api", "api")])
@pytest.mark.parametrize("client", CLIS)
def test_a_stray_key_does_not_replace_a_login(bench, home, monkeypatch, client, account, billed):
    log_in(home)
    for name in ("CODEX_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, DUMMY_KEY)
    url = bench.server.url + ("/v1" if client == "codex" else "")
    bench.configure(only(client), {"runtimes": {client: {"account": account, "base_url": url}}})

    assert bench.prepare("coder")["coder"].account == billed
    bench.call([DONE])

    sent = str(bench.server.asked[0].headers)
    assert (LOGIN in sent, DUMMY_KEY in sent) == (billed == "subscription", billed == "api")
    assert ("subscription, not the key in" if billed == "subscription" else "metered API key") in bench.announced[0]


def test_a_login_is_not_sent_to_a_gateway_that_has_its_own_key(bench, home, monkeypatch):
    log_in(home)
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, "https://gateway.example")
    assert {route.account for route in bench.prepare().values()} == {"api"}
    assert all("through gateway.example" in line for line in bench.announced)


@pytest.mark.parametrize("client", ["claude", "anthropic"])
def test_a_gateway_gets_its_own_token_and_not_the_vendors_key(bench, monkeypatch, client):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "for-the-gateway")
    bench.configure(only(client))
    bench.call([DONE])
    sent = bench.server.asked[0].headers
    assert (sent.get("authorization"), DUMMY_KEY in str(sent)) == ("Bearer for-the-gateway", False)


def test_a_chatgpt_plan_gets_a_model_that_it_serves_and_names_its_client(bench, home, monkeypatch):
    log_in(home)
    monkeypatch.setenv("OPENAI_PROJECT", "shop")
    bench.configure(only("codex"), {"runtimes": {"codex": {"base_url": f"{bench.server.url}/v1"}}})
    version = next(
        each.version for each in asyncio.run(Dispatcher(bench.settings, print).survey()) if each.runtime == "codex"
    )

    assert bench.call([Reply(run="cat app.py"), DONE]) == {"summary": "Done."}

    assert "ANSWER = 42" in bench.results[0]
    assert [bench.server.asked[0].headers[name] for name in ("version", "openai-project")] == [version, "shop"]
    assert {asked.model for asked in bench.server.asked} == {"gpt-6-sol"}
    assert bench.routes == [("codex", "gpt-6-sol")]
    assert bench.meter.cost_usd > 0

    for _ in range(2):
        with pytest.raises(GauntletError, match=r"gpt-6-sol was rejected.*Not on this plan"):
            bench.call([Reply(status=400, whole={"detail": "Not on this plan"})])
    assert len(bench.tries) == 2
