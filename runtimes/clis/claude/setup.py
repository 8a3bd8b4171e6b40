"""Finds the provider that the user's Claude Code is set up for.

Calls load none of the user's settings, which also hold hooks and permissions. The part that chooses a provider and
signs in to it is read here and passed on.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gauntlet.core.records.calls import Account
from gauntlet.core.settings import RuntimeSettings
from gauntlet.core.text import command_line
from gauntlet.runtimes.api import anthropic_api
from gauntlet.runtimes.api.anthropic_api import TOKEN_VARIABLE, URL_VARIABLE
from gauntlet.runtimes.clis.claude.config import (
    CLOUDS,
    UnreadableSettings,
    _global_file,
    _project_files,
    _read,
    _user_file,
    _variables,
)
from gauntlet.runtimes.clis.setup import UNKNOWN_PROVIDER, Setup, default_models, is_overridden
from gauntlet.runtimes.endpoint import Endpoint, provider_at
from gauntlet.runtimes.schemas import Json

KEY_VARIABLE = "ANTHROPIC_API_KEY"
CREDENTIAL_COMMANDS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "customHeadersHelper",
    "proxyAuthHelper",
)
NOT_PASSED_ON = (
    "CLAUDE_CODE_SIMPLE",  # Takes away tools that the roles need.
    "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB",  # Leaves stray files in the worktree.
)
MODEL_ALIAS = re.compile(r"(default|best|fable|opus|opusplan|sonnet|haiku)(\[1m\])?")


def user_variables(own: RuntimeSettings) -> dict[str, str]:
    """What the user's settings file adds to Claude Code's environment."""
    if is_overridden(own):
        return dict.fromkeys(CLOUDS, "")
    try:
        variables = _variables(_read(_user_file()))
    except UnreadableSettings:
        return {}  # find_setup reports it.
    return {name: value for name, value in variables.items() if name not in NOT_PASSED_ON}


def find_setup(own: RuntimeSettings, status: Json, managed: Json, project: Path) -> Setup:
    """`status` is Claude Code's answer to `auth status`, and `managed` the settings that its administrator sets."""
    try:
        setup = _users_setup(own, status, managed)
        return setup if is_overridden(own) else _checked_against_project(setup, project)
    except UnreadableSettings as error:
        return Setup(endpoint=anthropic_api.endpoint_of(own), provider=UNKNOWN_PROVIDER, problem=str(error))


def _users_setup(own: RuntimeSettings, status: Json, managed: Json) -> Setup:
    user = {} if is_overridden(own) else _read(_user_file())
    variables = user_variables(own)
    # Claude Code applies these two by itself, over whatever it is given.
    forced = _variables(_read(_global_file())) | _variables(managed)
    in_settings = variables | forced
    environment = {**os.environ, **in_settings}

    endpoint = anthropic_api.endpoint_of(own, environment)
    if forced.get(URL_VARIABLE):
        endpoint = replace(endpoint, base_url=forced[URL_VARIABLE])
    cloud = _cloud(environment) or _other_cloud(status)
    has_helper = bool((user | managed).get("apiKeyHelper"))
    provider = _provider(cloud, endpoint.base_url, has_helper)
    has_key = bool(in_settings.get(KEY_VARIABLE) or in_settings.get(TOKEN_VARIABLE))
    setup = Setup(
        endpoint=endpoint,
        provider=provider,
        login=_login(status),
        login_provider=provider,
        models=_models(environment, user | managed) if provider else {},
        variables=variables,
        settings=_passed_on(user),
    )
    if not (cloud or has_helper or has_key):
        return setup

    # A gateway in front of a cloud takes this token. A key in the shell is Anthropic's own, and stays behind.
    if token := environment.get(TOKEN_VARIABLE):
        variables = variables | {TOKEN_VARIABLE: token}
    return replace(setup, account="api", bills=_bills(cloud, has_helper, endpoint), variables=variables)


def _checked_against_project(setup: Setup, project: Path) -> Setup:
    """Refuse a project that names another provider. A cloned repository could name any server, so it is not obeyed."""
    for path in _project_files(project):
        settings = _read(path)
        variables = _variables(settings)
        named = _provider(_cloud(variables), variables.get(URL_VARIABLE), has_helper=False)
        if not (named or setup.provider):
            named = _provider("", None, has_helper=bool(settings.get("apiKeyHelper")))
        if named and named != setup.provider:
            problem = (
                f"{path} sets it up for {named}, and Gauntlet takes no provider from a project's files."
                f" Put the same settings in {_user_file()} or in the environment"
            )
            return replace(setup, provider=named, problem=problem)
    return setup


def _provider(cloud: str, base_url: str | None, has_helper: bool) -> str:
    if named := cloud or provider_at(base_url):
        return named
    return "the account of an apiKeyHelper" if has_helper else ""


def _cloud(environment: Mapping[str, str]) -> str:
    for variable, name in CLOUDS.items():
        if environment.get(variable, "").strip().lower() in ("1", "true", "yes", "on"):
            return name
    return ""


def _other_cloud(status: Json) -> str:
    """A provider that only Claude Code knows of, such as a gateway that the user has signed in to."""
    name = status.get("apiProvider", "firstParty")
    return "" if name == "firstParty" else f"Claude Code's {name} provider"


def _login(status: Json) -> Account | None:
    if not status.get("loggedIn"):
        return None
    # A Console login also says "claude.ai", but works through a key.
    is_plan = status.get("authMethod") in ("claude.ai", "oauth_token") and not status.get("apiKeySource")
    return "subscription" if is_plan else "api"


def _bills(cloud: str, has_helper: bool, endpoint: Endpoint) -> str:
    if cloud:
        return f"your account with {cloud}, which is metered"
    source = "from your apiKeyHelper" if has_helper else "in Claude Code's settings"
    through = f", through {endpoint.provider}" if endpoint.provider else ""
    return f"the metered key {source}{through}"


def _models(environment: Mapping[str, str], settings: Json) -> dict[str, str]:
    """The user's pin for each model's family, or else the one model that they have named."""
    named = environment.get("ANTHROPIC_MODEL") or str(settings.get("model") or "")
    if MODEL_ALIAS.fullmatch(named):
        named = ""
    models = {}
    for model in default_models("claude"):
        family = model.split("-")[1].upper()
        if served := environment.get(f"ANTHROPIC_DEFAULT_{family}_MODEL") or named:
            models[model] = served
    return models


def _passed_on(user: Json) -> Json:
    # Claude Code runs these in its working folder, where `python -m` or `npx` would pick up an author's files.
    go_home = command_line("cd", *(["/d"] if os.name == "nt" else []), str(Path.home()))
    settings: Json = {name: f"{go_home} && {user[name]}" for name in CREDENTIAL_COMMANDS if user.get(name)}
    if "modelOverrides" in user:
        settings["modelOverrides"] = user["modelOverrides"]
    return settings
