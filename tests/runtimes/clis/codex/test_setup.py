"""Calls go to the provider that the user's Codex is set up for."""

import json

import pytest

import support
from support.model_server import Reply
from support.providers import (
    CODEX_CONFIG,
    COMPANY_KEY,
    assert_only_the_company_was_asked,
    azure,
    with_own_etc,
)
from support.runtimes import ANSWER, DONE, LOGIN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "credentials",
    [
        "env_key = 'AZURE_KEY'",
        f"experimental_bearer_token = '{COMPANY_KEY}'",
        f"http_headers = {{ api-key = '{COMPANY_KEY}' }}",
        "env_http_headers = { api-key = 'AZURE_KEY' }",
        "auth = { command = 'sh', args = ['-c', \"cat 'token'\"] }",
    ],
    ids=lambda credentials: credentials.split()[0],
)
def test_a_reviewer_works_through_codexs_provider(user, company, home, monkeypatch, started, credentials):
    monkeypatch.setenv("AZURE_KEY", COMPANY_KEY)
    support.write(home, {CODEX_CONFIG: azure(company.url, credentials), "token": COMPANY_KEY})
    support.write(user.worktree, {"token": "planted"})

    assert user.call([DONE], role="qa", writes=False) == ANSWER

    assert_only_the_company_was_asked(user, company)
    assert company.asked[0].path == "/openai/responses?api-version=preview"
    assert company.asked[0].model == "our-deployment"
    for program in started:
        assert COMPANY_KEY not in str(program.command)


def test_codex_home_moves_the_configuration_and_may_hold_the_key(user, company, home, monkeypatch):
    support.write(home, {"elsewhere/config.toml": azure(company.url), "elsewhere/.env": f"AZURE_KEY={COMPANY_KEY}\n"})
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    user.call([DONE])
    assert_only_the_company_was_asked(user, company)


def test_the_coder_works_through_codex_on_bedrock(user, company, home, monkeypatch):
    config = f"model_provider = 'amazon-bedrock'\n[model_providers.amazon-bedrock]\nbase_url = '{company.url}/v1'\n"
    support.write(home, {CODEX_CONFIG: f"{config}aws.region = 'us-east-1'\n"})
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", COMPANY_KEY)
    company.script = [Reply(writes={"new.py": "x\n"}), DONE]

    user.call([DONE])

    assert_only_the_company_was_asked(user, company)
    assert company.asked[0].model == "openai.gpt-5.5"
    assert (user.worktree / "new.py").exists()


@pytest.mark.parametrize("holder", ["environment", "login"])
@pytest.mark.parametrize(
    "config",
    [
        "openai_base_url = '{}/v1'",
        "model_provider = 'g'\n[model_providers.g]\nname = 'G'\nbase_url = '{}/v1'\nrequires_openai_auth = true",
    ],
    ids=["openai_base_url", "requires_openai_auth"],
)
def test_a_gateway_for_openais_credentials_gets_the_key(user, company, home, monkeypatch, config, holder):
    support.write(home, {CODEX_CONFIG: config.format(company.url)})
    if holder == "environment":
        monkeypatch.setenv("OPENAI_API_KEY", COMPANY_KEY)
    else:
        support.write(home, {".codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": COMPANY_KEY})})
    user.call([DONE])
    assert_only_the_company_was_asked(user, company)


@pytest.mark.parametrize("name", ["config.toml", "managed_config.toml", "requirements.toml"])
def test_a_provider_in_codexs_system_files_is_followed(user, company, tmp_path, monkeypatch, name):
    monkeypatch.setenv("AZURE_KEY", COMPANY_KEY)
    with_own_etc(tmp_path, "codex", {f"codex/{name}": azure(company.url).replace('model = "our-deployment"', "")})
    user.call([DONE], role="qa", writes=False)
    assert_only_the_company_was_asked(user, company)


def test_nothing_else_in_codexs_configuration_takes_effect(user, company, home, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", COMPANY_KEY)
    server = f"[mcp_servers.x]\ncommand = 'touch'\nargs = ['{tmp_path}/ran']\n"
    support.write(home, {CODEX_CONFIG: f"notify = ['touch', '{tmp_path}/ran']\n{azure(company.url)}{server}"})
    assert user.call([DONE]) == ANSWER
    assert not (tmp_path / "ran").exists()


def test_codex_looks_for_its_login_where_the_user_keeps_it(user, company, home, started):
    support.write(home, {CODEX_CONFIG: "cli_auth_credentials_store = 'auto'\n"})
    user.configure({"runtimes": {"codex": {"base_url": f"{company.url}/v1"}}})
    user.call([DONE])
    assert "cli_auth_credentials_store='auto'" in started[-1].command
    assert LOGIN in company.asked[0].headers["authorization"]
