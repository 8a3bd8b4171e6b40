"""Where each role runs, and which account it bills."""

import asyncio

import pytest

from gauntlet.core.status import GauntletError
from gauntlet.runtimes.dispatch import Dispatcher

import support
from support.model_server import DUMMY_KEY, Reply
from support.runtimes import CLIS, DONE, LOGIN, bench_fixture, log_in, only, path_with

__all__ = ["bench_fixture"]
pytestmark = pytest.mark.slow
CODING = ("coder", "bug_fixer")
KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")


@pytest.fixture
def having(bench, tmp_path, monkeypatch):
    """Leave the user with only these CLIs and keys."""

    def keep(*names):
        for cli in set(CLIS) - set(names):
            (tmp_path / "bin" / cli).unlink()
        for key in set(KEYS) - set(names):
            monkeypatch.delenv(key)
            monkeypatch.delenv(key.replace("API_KEY", "BASE_URL"))

    return keep


def split(routes):
    return tuple({each.runtime for role, each in routes.items() if (role in CODING) == side} for side in (False, True))


@pytest.mark.parametrize(
    ("profile", "thinking", "coding"),
    [("mixed", "claude", "codex"), ("claude", "claude", "claude"), ("codex", "codex", "codex")],
)
def test_profiles(bench, profile, thinking, coding):
    bench.configure({"profile": profile})
    assert split(bench.prepare()) == ({thinking}, {coding})
    assert bench.server.asked == []


def test_the_api_profile_keeps_each_roles_vendor_and_tier(bench):
    bench.configure({"profile": "api", "roles": {"qa": {"runtime": "anthropic", "model": "mine"}}})
    routes = bench.prepare()
    assert split(routes) == ({"anthropic"}, {"openai"})
    models = [routes[role].model for role in ("architect", "weakness_router", "coder", "qa")]
    assert models == ["claude-opus-5-6", "claude-sonnet-5-6", "gpt-5.5", "mine"]


@pytest.mark.parametrize(("clis", "coding"), [(CLIS, "codex"), ([], "native")])
def test_the_host_takes_every_role_but_coding(bench, having, clis, coding):
    having(*clis, *KEYS)
    bench.configure({"profile": "native"})
    bench.dispatcher = Dispatcher(bench.settings, print, host=object())
    assert split(bench.prepare()) == ({"native"}, {coding})


@pytest.mark.parametrize(
    ("has", "runtime"), [("claude", "claude"), ("codex", "codex"), (KEYS[0], "anthropic"), (KEYS[1], "openai")]
)
def test_any_one_runtime_is_enough(bench, having, home, has, runtime):
    having(has)
    log_in(home)
    routes = bench.prepare()
    assert split(routes) == ({runtime}, {runtime})
    assert {route.account for route in routes.values()} == {"subscription" if has in CLIS else "api"}
    assert len(bench.announced) == 1


@pytest.mark.parametrize("clis", [[], CLIS])
def test_a_user_with_nothing_is_told_what_to_install_or_set(bench, having, clis):
    having(*clis)
    with pytest.raises(GauntletError) as caught:
        bench.prepare()
    assert all(remedy in str(caught.value) for remedy in (*KEYS, "claude auth login", "codex login"))
    assert ("npm install -g @openai/codex" in str(caught.value)) == (not clis)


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


def test_a_broken_cli_gives_way_to_its_api(bench, tmp_path):
    scripts = {"dead": "#!/bin/sh\nexit 1\n", "old": '#!/bin/sh\n[ "$1" = --version ] && echo 0.1.0 || exit 2\n'}
    support.write(tmp_path, scripts)
    for name in scripts:
        (tmp_path / name).chmod(0o755)
    bench.configure(
        {"runtimes": {"claude": {"command": str(tmp_path / "dead")}, "codex": {"command": str(tmp_path / "old")}}}
    )

    assert split(bench.prepare()) == ({"anthropic"}, {"codex"})
    assert bench.call([DONE]) == {"summary": "Done."}

    assert [runtime for runtime, _ in bench.routes] == ["codex", "openai"]
    assert "exit code 2" in bench.announced[-1] and "bills the metered API key" in bench.announced[-1]


def test_a_runtime_that_is_not_needed_is_not_probed(bench, tmp_path, monkeypatch):
    support.write(tmp_path, {"spy/codex": f"#!/bin/sh\ntouch {tmp_path}/probed\n"})
    (tmp_path / "spy/codex").chmod(0o755)
    monkeypatch.setenv("PATH", path_with(tmp_path / "spy"))
    bench.configure({"roles": {"coder": {"runtime": "openai"}}})
    bench.prepare("coder")
    assert not (tmp_path / "probed").exists()
    bench.prepare("bug_fixer")
    assert (tmp_path / "probed").exists()


def test_escalation_takes_the_strong_model_or_else_the_other_provider(bench):
    bench.configure({"profile": "api"})
    bench.call(lambda asked: Reply(status=404) if "astra" in asked.model else DONE, escalated=True)
    bench.configure({"profile": "api", "runtimes": {"openai": {"strong_model": None}}})
    bench.call([DONE], escalated=True)
    assert bench.routes == [("openai", "gpt-6.3-astra"), ("openai", "gpt-5.5"), ("anthropic", "claude-fable-5-2")]
    assert bench.announced[-1].startswith("anthropic bills the metered API key")


@pytest.mark.parametrize(
    ("url", "key", "account", "detail"),
    [
        ("http://localhost:11434/v1", "", "local", "localhost"),
        ("http://[::1]:8000/v1", " ", "local", "::1"),
        ("https://gateway.example/v1", "", None, "set OPENAI_API_KEY"),
        ("https://me:hidden@gateway.example/v1", f"{DUMMY_KEY}\r\n", "api", "through gateway.example"),
        ("localhost:11434", DUMMY_KEY, None, "must start with http"),
        ("", f"“{DUMMY_KEY}”", None, "set it again"),
    ],
)
def test_the_survey_judges_an_endpoint_without_calling_it(bench, having, monkeypatch, url, key, account, detail):
    having()
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", key)
    found = {each.runtime: each for each in asyncio.run(bench.dispatcher.survey())}
    assert list(found) == ["claude", "codex", "anthropic", "openai"]
    assert (found["openai"].usable, found["openai"].account) == (bool(account), account)
    assert detail in found["openai"].detail
    assert DUMMY_KEY not in str(found) and "hidden" not in str(found)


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


@pytest.mark.parametrize(("has", "code"), [(["claude", KEYS[1]], 0), ([], 2)])
def test_doctor_shows_what_was_found_and_spends_nothing(bench, having, home, tmp_path, monkeypatch, has, code):
    having(*has)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    log_in(home)

    ended = support.gauntlet("doctor", cwd=tmp_path)

    assert (ended.code, bench.server.asked) == (code, [])
    usable = [each["runtime"] for each in ended["runtimes"] if each["usable"]]
    if has:
        assert usable == ["claude", "openai"]
        assert ended["roles"]["coder"] == {"runtime": "openai", "model": "gpt-5.5", "account": "api"}
        assert ended["roles"]["qa"] == {"runtime": "claude", "model": "claude-opus-5-6", "account": "subscription"}
    else:
        assert (usable, ended["roles"], "npm install" in ended["reason"]) == ([], {}, True)
