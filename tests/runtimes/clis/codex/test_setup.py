"""Calls go to the provider that the user's Codex is set up for."""

import json

import pytest

import support
from support.model_server import Reply
from support.providers import (
    CODEX_CONFIG,
    WORK_KEY,
    assert_only_work_was_asked,
    azure,
    with_own_etc,
)
from support.runtimes import DONE, LOGIN

pytestmark = pytest.mark.slow
ANSWER = {"summary": "Done."}


@pytest.mark.parametrize(
    "credentials",
    [
        "env_key = 'AZURE_KEY'",
        f"experimental_bearer_token = '{WORK_KEY}'",
        f"http_headers = {{ api-key = '{WORK_KEY}' }}",
        "env_http_headers = { api-key = 'AZURE_KEY' }",
        "auth = { command = 'sh', args = ['-c', \"cat 'token'\"] }",
    ],
    ids=lambda credentials: credentials.split()[0],
)
def test_a_reviewer_works_through_codexs_provider(bench, work, home, monkeypatch, commands, credentials):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    support.write(home, {CODEX_CONFIG: azure(work.url, credentials), "token": WORK_KEY})
    support.write(bench.worktree, {"token": "planted"})

    assert bench.call([DONE], role="qa", writes=False) == ANSWER

    assert_only_work_was_asked(bench, work)
    assert work.asked[0].path == "/openai/responses?api-version=preview"
    assert work.asked[0].model == "our-deployment"
    assert WORK_KEY not in str(commands)


def test_codex_home_moves_the_configuration_and_may_hold_the_key(bench, work, home, monkeypatch):
    support.write(home, {"elsewhere/config.toml": azure(work.url), "elsewhere/.env": f"AZURE_KEY={WORK_KEY}\n"})
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


def test_the_coder_works_through_codex_on_bedrock(bench, work, home, monkeypatch):
    config = f"model_provider = 'amazon-bedrock'\n[model_providers.amazon-bedrock]\nbase_url = '{work.url}/v1'\n"
    support.write(home, {CODEX_CONFIG: f"{config}aws.region = 'us-east-1'\n"})
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", WORK_KEY)
    work.script = [Reply(writes={"new.py": "x\n"}), DONE]

    bench.call([DONE])

    assert_only_work_was_asked(bench, work)
    assert work.asked[0].model == "openai.gpt-5.5"
    assert (bench.worktree / "new.py").exists()


@pytest.mark.parametrize("holder", ["environment", "login"])
@pytest.mark.parametrize(
    "config",
    [
        "openai_base_url = '{}/v1'",
        "model_provider = 'g'\n[model_providers.g]\nname = 'G'\nbase_url = '{}/v1'\nrequires_openai_auth = true",
    ],
    ids=["openai_base_url", "requires_openai_auth"],
)
def test_a_gateway_for_openais_credentials_gets_the_key(bench, work, home, monkeypatch, config, holder):
    support.write(home, {CODEX_CONFIG: config.format(work.url)})
    if holder == "environment":
        monkeypatch.setenv("OPENAI_API_KEY", WORK_KEY)
    else:
        support.write(home, {".codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": WORK_KEY})})
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


@pytest.mark.parametrize("name", ["config.toml", "managed_config.toml", "requirements.toml"])
def test_a_provider_in_codexs_system_files_is_followed(bench, work, tmp_path, monkeypatch, name):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    with_own_etc(tmp_path, "codex", {f"codex/{name}": azure(work.url).replace('model = "our-deployment"', "")})
    bench.call([DONE], role="qa", writes=False)
    assert_only_work_was_asked(bench, work)


def test_nothing_else_in_codexs_configuration_takes_effect(bench, work, home, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    server = f"[mcp_servers.x]\ncommand = 'touch'\nargs = ['{tmp_path}/ran']\n"
    support.write(home, {CODEX_CONFIG: f"notify = ['touch', '{tmp_path}/ran']\n{azure(work.url)}{server}"})
    assert bench.call([DONE]) == ANSWER
    assert not (tmp_path / "ran").exists()


def test_codex_looks_for_its_login_where_the_user_keeps_it(bench, work, home, commands):
    support.write(home, {CODEX_CONFIG: "cli_auth_credentials_store = 'auto'\n"})
    bench.configure({"runtimes": {"codex": {"base_url": f"{work.url}/v1"}}})
    bench.call([DONE])
    assert "cli_auth_credentials_store='auto'" in commands[-1]
    assert LOGIN in work.asked[0].headers["authorization"]
