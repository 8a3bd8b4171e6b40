"""Finds the provider that the user's Codex is set up for.

Calls ignore the user's config.toml, which also holds MCP servers and trusted projects. The part that chooses a provider
and signs in to it is picked out here and passed on.
"""

import contextlib
import os
import re
from dataclasses import replace

from gauntlet.core.records.calls import Account
from gauntlet.core.settings import RuntimeSettings
from gauntlet.runtimes.api import openai_api
from gauntlet.runtimes.clis.codex.config import LOGIN_STORE, codex_home
from gauntlet.runtimes.clis.setup import Setup, default_models, is_overridden
from gauntlet.runtimes.endpoint import SECRET_NAME, Endpoint, is_private, provider_at
from gauntlet.runtimes.schemas import Json

DEFAULT_PROVIDER = "openai"
KEY_VARIABLE = "GAUNTLET_MODEL_KEY"
LOCAL_PROVIDERS = ("ollama", "lmstudio")
CLOUDS = {"amazon-bedrock": "Amazon Bedrock", "amazon-bedrock-runtime": "Amazon Bedrock", "gcp": "Google Vertex AI"}
BEDROCK_PREFIXES = {"amazon-bedrock": "openai.", "amazon-bedrock-runtime": "global.openai."}
CREDENTIALS = ("env_key", "experimental_bearer_token", "auth", "aws", "gateway_oauth")
LOGIN_SETTINGS = (LOGIN_STORE, "chatgpt_base_url")
MODEL_SETTINGS = ("model_catalog_json", "model_context_window")
DEFAULT_CHATGPT_URL = "https://chatgpt.com/backend-api/"


def endpoint_of(own: RuntimeSettings, base_url: str | None = None) -> Endpoint:
    """`base_url` is the one in Codex's configuration, which comes before the environment's."""
    environment = {**os.environ, openai_api.URL_VARIABLE: base_url} if base_url else os.environ
    return Endpoint.find(own, openai_api.URL_VARIABLE, own.key_variable, "CODEX_API_KEY", environment=environment)


def find_setup(own: RuntimeSettings, config: Json, login: Account | None) -> Setup:
    """`config` is Codex's configuration, with all its layers merged."""
    settings = {name: config[name] for name in LOGIN_SETTINGS if config.get(name) not in (None, DEFAULT_CHATGPT_URL)}
    name = config.get("model_provider", DEFAULT_PROVIDER)
    if name == DEFAULT_PROVIDER:
        base_url = None if is_overridden(own) else config.get("openai_base_url")
        setup = _with_login_or_key(own, base_url, login)
    else:
        setup = _with_named_provider(own, name, config.get("model_providers", {}).get(name, {}), login)

    if setup.provider:
        settings |= {key: config[key] for key in MODEL_SETTINGS if key in config}
        setup = replace(setup, models=_models(name, config))
    return replace(setup, settings={**settings, **setup.settings})


def is_custom(name: str, table: Json) -> bool:
    """Whether the user defines this provider. One that is built in takes only a few settings, and no `name`."""
    return bool(table.get("name")) and name not in CLOUDS


def _with_login_or_key(own: RuntimeSettings, base_url: str | None, login: Account | None) -> Setup:
    """A provider that takes OpenAI's credentials, at `base_url` if Codex's configuration moves it."""
    endpoint = endpoint_of(own, base_url)
    if base_url and login == "api":
        # Codex sends the key that it was logged in with. One in the shell may be for OpenAI itself.
        endpoint = replace(endpoint, key="")
    # OPENAI_BASE_URL goes with the key: Codex does not send a login there.
    login_url = own.base_url or base_url
    return Setup(
        endpoint=endpoint,
        provider=provider_at(base_url),
        login=login,
        login_provider=provider_at(login_url),
        settings={"openai_base_url": login_url} if login_url else {},
    )


def _with_named_provider(own: RuntimeSettings, name: str, table: Json, login: Account | None) -> Setup:
    base_url = table.get("base_url")
    has_credentials = any(table.get(key) for key in CREDENTIALS)
    passed_on, variables = _with_secrets_in_variables(table) if is_custom(name, table) else (table, {})
    settings = {"model_provider": name, "model_providers": {name: passed_on} if table else {}}
    problem = _missing_key(table) or _exposed_secret(name, passed_on)

    if table.get("requires_openai_auth") and not has_credentials:
        setup = _with_login_or_key(own, base_url, login)
        return replace(setup, problem=problem, variables=variables, settings=settings)

    provider = provider_at(base_url)
    if not is_custom(name, table):
        provider = CLOUDS.get(name, name)
    needs_no_key = is_custom(name, table) and not (has_credentials or variables)
    is_local = name in LOCAL_PROVIDERS or (needs_no_key and is_private(base_url))
    bills = f"your account with {provider or 'OpenAI'}, which is metered"
    if is_local:
        bills = f"no account: it uses {provider} without a key"
    return Setup(
        endpoint=endpoint_of(own),
        provider=provider,
        account="local" if is_local else "api",
        bills=f"{bills} (Codex's provider {name!r})",
        problem=problem,
        variables=variables,
        settings=settings,
    )


def _with_secrets_in_variables(table: Json) -> tuple[Json, dict[str, str]]:
    """Move a provider's token and headers into variables, since anyone on the machine can read a command line."""
    table = dict(table)
    headers = dict(table.get("env_http_headers", {}))
    # Gauntlet keeps keys from a CLI unless they are named here.
    named = [table.get("env_key"), *headers.values()]
    variables = {name: os.environ[name] for name in named if name and name in os.environ}

    token = table.pop("experimental_bearer_token", None)
    if token and "env_key" not in table:
        table["env_key"] = KEY_VARIABLE
        variables[KEY_VARIABLE] = token
    for number, (header, value) in enumerate(table.pop("http_headers", {}).items()):
        if not os.environ.get(headers.get(header, "")):
            headers[header] = f"GAUNTLET_MODEL_HEADER_{number}"
            variables[headers[header]] = value
    if headers:
        table["env_http_headers"] = headers
    return table, variables


def _missing_key(table: Json) -> str:
    variable = table.get("env_key")
    if not variable or os.environ.get(variable, "").strip():
        return ""
    # Codex loads this file by itself.
    with contextlib.suppress(OSError):
        if re.search(rf"\b{re.escape(variable)}\s*=", (codex_home() / ".env").read_text("utf-8", "replace")):
            return ""
    return f"set {variable}, which the provider in its configuration needs"


def _exposed_secret(name: str, table: Json) -> str:
    """Refuse a credential that Codex would take only on its command line."""
    for setting in ("http_headers", "query_params"):
        for key in table.get(setting, {}):
            if SECRET_NAME.search(key):
                return (
                    f"model_providers.{name}.{setting} holds {key}, which would show on a command line."
                    " Give it through `env_key`, `env_http_headers` or `auth`"
                )
    return ""


def _models(provider: str, config: Json) -> dict[str, str]:
    """The user's own model takes every role, since it may be the only one that is deployed."""
    prefix = BEDROCK_PREFIXES.get(provider, "")
    return {model: config.get("model") or prefix + model for model in default_models("codex")}
