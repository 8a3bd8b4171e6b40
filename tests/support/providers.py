"""Users whose CLIs are set up for a cloud or a gateway of their company's."""

import json
import shlex
import shutil

import support
from support.model_server import DUMMY_KEY
from support.runtimes import LOGIN

COMPANY_KEY = "-".join(["decoy", "work", "credential"])
CLAUDE_SETTINGS = ".claude/settings.json"
CODEX_CONFIG = ".codex/config.toml"


def bedrock(url):
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "AWS_REGION": "eu-west-1",
        "AWS_BEARER_TOKEN_BEDROCK": COMPANY_KEY,
    }


def vertex_gateway(url):
    return {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        "ANTHROPIC_VERTEX_BASE_URL": url,
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "CLOUD_ML_REGION": "us-east5",
        "ANTHROPIC_CUSTOM_HEADERS": f"x-gateway-key: {COMPANY_KEY}",
    }


def bedrock_gateway(url):
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": COMPANY_KEY,
    }


def foundry(url):
    return {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": url, "ANTHROPIC_FOUNDRY_API_KEY": COMPANY_KEY}


def gateway(url):
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": COMPANY_KEY}


def azure(url, credentials="env_key = 'AZURE_KEY'"):
    return f"""\
model_provider = "my.azure"
model = "our-deployment"

[model_providers."my.azure"]
name = "Azure"
base_url = "{url}/openai"
query_params = {{ api-version = "preview" }}
{credentials}
"""


def set_claude_up(home, variables, **settings):
    support.write(home, {CLAUDE_SETTINGS: json.dumps({"env": variables, **settings})})


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def runtimes_in_use(user):
    return {route.runtime for route in user.prepare().values()}


def assert_no_vendor_was_reached(user):
    # A Codex that is logged in fetches that account's settings, whatever its provider.
    used_codex = any(runtime == "codex" for runtime, _ in user.routes)
    assert user.server.tunnels <= ({"chatgpt.com"} if used_codex else set())


def assert_only_the_company_was_asked(user, company):
    assert company.asked
    for asked in company.asked:
        assert COMPANY_KEY in str(asked.headers)
        assert LOGIN not in str(asked.headers)
        assert DUMMY_KEY not in str(asked.headers)
    assert_no_vendor_was_reached(user)
    assert {route.account for route, _ in user.tries} == {"api"}


def with_own_etc(tmp_path, cli, files):
    """Make the CLI see these files under /etc, in a mount namespace of its own."""
    support.write(tmp_path / "etc", files)
    bwrap = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--bind", str(tmp_path / "etc"), "/etc"]
    # SSL_CERT_FILE may point into these, and Codex does not start without the file that it names.
    for certificates in ("/etc/ssl", "/etc/pki"):
        bwrap += ["--ro-bind-try", certificates, certificates]
    wrapper = tmp_path / "bin" / cli
    wrapper.unlink()
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*bwrap, str(support.MODEL_CLIS / cli)])} "$@"\n')
    wrapper.chmod(0o755)
