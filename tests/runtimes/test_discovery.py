"""Which runtimes are found on a machine, and what the user is told of them."""

import asyncio

import pytest

from gauntlet.core.status import GauntletError

import support
from support.model_server import DUMMY_KEY
from support.runtimes import CLIS, log_in, path_with

pytestmark = pytest.mark.slow
KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")


@pytest.mark.parametrize("clis", [[], CLIS])
def test_a_user_with_nothing_is_told_what_to_install_or_set(bench, having, clis):
    having(*clis)
    with pytest.raises(GauntletError) as caught:
        bench.prepare()
    assert all(remedy in str(caught.value) for remedy in (*KEYS, "claude auth login", "codex login"))
    assert ("npm install -g @openai/codex" in str(caught.value)) == (not clis)


def test_a_runtime_that_is_not_needed_is_not_probed(bench, tmp_path, monkeypatch):
    support.write(tmp_path, {"spy/codex": f"#!/bin/sh\ntouch {tmp_path}/probed\n"})
    (tmp_path / "spy/codex").chmod(0o755)
    monkeypatch.setenv("PATH", path_with(tmp_path / "spy"))
    bench.configure({"roles": {"coder": {"runtime": "openai"}}})
    bench.prepare("coder")
    assert not (tmp_path / "probed").exists()
    bench.prepare("bug_fixer")
    assert (tmp_path / "probed").exists()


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
