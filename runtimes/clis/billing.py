"""Chooses the account that a CLI bills: its provider's credentials, its login, or an API key."""

from dataclasses import dataclass
from typing import Literal

from gauntlet.core.records.calls import Account
from gauntlet.core.settings import RuntimeSettings
from gauntlet.runtimes.clis.setup import Setup
from gauntlet.runtimes.endpoint import is_private


@dataclass(frozen=True)
class Billing:
    """The account that a CLI's calls go to."""

    credentials: Literal["provider", "login", "key"]
    account: Account
    description: str
    """Follows the word "bills" in a message."""
    provider: str
    """The cloud or gateway that requests go to. Empty for the vendor itself."""


class NoAccount(Exception):
    """The CLI has no account that it may use. The message is the remedy."""


def choose_billing(setup: Setup, runtime_settings: RuntimeSettings, plan_name: str, login_command: str) -> Billing:
    """Take the provider's own credentials, or else the login, or else the key."""
    wanted = runtime_settings.account
    if setup.account:
        if wanted == "subscription":
            raise NoAccount(f"settings that Gauntlet cannot override make it bill {setup.bills}")
        return Billing("provider", setup.account, setup.bills, setup.provider)

    if setup.login and wanted in ("auto", setup.login) and not _prefers_key(setup, runtime_settings):
        return Billing("login", setup.login, _describe_login(setup, plan_name), setup.login_provider)

    endpoint = setup.endpoint
    if wanted == "subscription":
        raise NoAccount(f"run `{login_command}`")
    if not endpoint.key and not runtime_settings.base_url:
        if wanted == "api":
            raise NoAccount(f"set {endpoint.key_variable}")
        raise NoAccount(f"run `{login_command}`, or set {endpoint.key_variable}")

    account, detail = endpoint.account_and_detail()
    if not account:
        raise NoAccount(detail)
    return Billing("key", account, detail, endpoint.provider)


def _prefers_key(setup: Setup, runtime_settings: RuntimeSettings) -> bool:
    """Whether the key goes before the login."""
    endpoint = setup.endpoint
    if runtime_settings.account == "api":
        account, _ = endpoint.account_and_detail()
        return account is not None
    # A third party's gateway that has a key of its own must not be sent the login.
    is_users_proxy = is_private(runtime_settings.base_url)
    has_gateway_key = bool(endpoint.key and endpoint.provider) and not is_users_proxy
    return runtime_settings.account == "auto" and has_gateway_key


def _describe_login(setup: Setup, plan_name: str) -> str:
    if setup.login == "subscription":
        description = f"your {plan_name} subscription"
    else:
        description = "its own login, which is metered"
    if setup.endpoint.key:
        description += f", not the key in {setup.endpoint.key_variable}"
    if setup.login_provider:
        description += f", through {setup.login_provider}"
    return description
