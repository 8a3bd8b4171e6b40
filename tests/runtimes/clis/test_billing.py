"""Which of a user's logins and keys a CLI bills."""

import pytest

from gauntlet.core.status import GauntletError

from support.model_server import DUMMY_KEY, Reply
from support.runtimes import ANSWER, CLIS, DONE, LOGIN, log_in, only, proxied

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("account", "billed"), [("auto", "subscription"), ("api", "api")])
@pytest.mark.parametrize("client", CLIS)
def test_a_stray_key_does_not_replace_a_login(user, home, monkeypatch, client, account, billed):
    log_in(home)
    for name in ("CODEX_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, DUMMY_KEY)
    url = user.server.url + ("/v1" if client == "codex" else "")
    user.configure(only(client), {"runtimes": {client: {"account": account, "base_url": url}}})

    assert user.prepare("coder")["coder"].account == billed
    user.call([DONE])

    sent = str(user.server.asked[0].headers)
    assert (LOGIN in sent) == (billed == "subscription")
    assert (DUMMY_KEY in sent) == (billed == "api")
    assert ("subscription, not the key in" if billed == "subscription" else "metered API key") in user.announced[0]


def test_a_login_is_not_sent_to_a_gateway_that_has_its_own_key(user, home, monkeypatch):
    log_in(home)
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, "https://gateway.example")
    assert {route.account for route in user.prepare().values()} == {"api"}
    for line in user.announced:
        assert "through gateway.example" in line


@pytest.mark.parametrize("client", ["claude", "anthropic"])
def test_a_gateway_gets_its_own_token_and_not_the_vendors_key(user, monkeypatch, client):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "for-the-gateway")
    user.configure(only(client))
    user.call([DONE])
    sent = user.server.asked[0].headers
    assert sent.get("authorization") == "Bearer for-the-gateway"
    assert DUMMY_KEY not in str(sent)


def test_a_chatgpt_plan_gets_a_model_that_it_serves_and_names_its_client(user, home, monkeypatch):
    log_in(home)
    monkeypatch.setenv("OPENAI_PROJECT", "shop")
    user.configure(only("codex"), proxied(user.server))
    version = user.survey()["codex"].version

    assert user.call([Reply(run="cat app.py"), DONE]) == ANSWER

    assert "ANSWER = 42" in user.results[0]
    assert [user.server.asked[0].headers[name] for name in ("version", "openai-project")] == [version, "shop"]
    assert {asked.model for asked in user.server.asked} == {"gpt-6-sol"}
    assert user.routes == [("codex", "gpt-6-sol")]
    assert user.meter.cost_usd > 0


def test_a_model_that_a_chatgpt_plan_lacks_is_named_and_not_tried_again(user, home):
    log_in(home)
    user.configure(only("codex"), proxied(user.server))
    for _ in range(2):
        with pytest.raises(GauntletError, match=r"gpt-6-sol was rejected.*Not on this plan"):
            user.call([Reply(status=400, whole={"detail": "Not on this plan"})])
    assert len(user.tries) == 1
