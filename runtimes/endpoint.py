"""Where a runtime's requests go, and the key that pays for them."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gauntlet.core.records.calls import Account
from gauntlet.core.settings import RuntimeSettings
from gauntlet.runtimes.base import Availability

VENDOR_HOSTS = ("api.anthropic.com", "api.openai.com")
SECRET_NAME = re.compile(r"auth|key|token|secret|password|header", re.IGNORECASE)
"""Found in the name of a variable or header that may hold a credential, such as `api-key`."""
SHORTEST_SECRET = 8
"""A shorter value is not hidden in messages, where it could match ordinary words."""

# For example, https://me:secret@gateway.example:8443/v1
_BASE_URL = re.compile(
    r"""
    https?://
    (?: [^/@]* @ )?                         # A user and password
    (?P<host> \[ [\da-f:]+ \] | [\w.-]+ )   # An IPv6 address in brackets, or else a name or an IPv4 address
    (?: : \d{1,5} )?                        # A port
    (?: / \S* )?                            # A path
    $
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Endpoint:
    """A base URL and its key."""

    base_url: str | None
    """None for the vendor's own."""
    key_variable: str | None
    """The variable that holds the key, or else the one that the user should set."""
    needs_key: bool
    key: str = field(repr=False)

    @classmethod
    def find(
        cls,
        settings: RuntimeSettings,
        url_variable: str,
        *key_variables: str | None,
        environment: Mapping[str, str] = os.environ,
    ) -> "Endpoint":
        """Take the URL from the settings or else the environment, and the key from the first variable that is set."""
        base_url = settings.base_url or environment.get(url_variable) or None
        needs_key = not settings.base_url and not is_private(base_url)
        for name in filter(None, key_variables):
            if key := environment.get(name, "").strip():
                return cls(base_url, name, needs_key, key)
        return cls(base_url, settings.key_variable, needs_key, key="")

    @property
    def is_vendor(self) -> bool:
        """Whether this is Anthropic's or OpenAI's own service. Regional hosts such as eu.api.openai.com are."""
        if not self.base_url:
            return True
        host = _host(self.base_url)
        return any(host == vendor or host.endswith(f".{vendor}") for vendor in VENDOR_HOSTS)

    @property
    def provider(self) -> str:
        return provider_at(self.base_url)

    def availability(self, runtime: str, version: str = "") -> Availability:
        """Judge whether a runtime can use this endpoint, without calling it."""
        account, detail = self.account_and_detail()
        return Availability(
            runtime=runtime,
            usable=account is not None,
            version=version,
            account=account,
            detail=detail,
            provider=self.provider,
        )

    def account_and_detail(self) -> tuple[Account | None, str]:
        """Return the kind of account and what it bills, or else None and the remedy."""
        host = _host(self.base_url)
        if self.base_url and not host:
            return None, "its base URL must start with http:// or https:// and name a host"
        if not (self.key.isascii() and self.key.isprintable()):
            return None, f"{self.key_variable} holds characters that no key has; set it again"
        if self.key:
            through = f", through {host}" if host else ""
            return "api", f"the metered API key in {self.key_variable}{through}"
        if not self.needs_key:
            return "local", f"no account: it uses the server at {host} without a key"
        if self.key_variable:
            return None, f"set {self.key_variable}"
        return None, "give it a base_url or a key_variable"


def provider_at(url: str | None) -> str:
    """Name the provider at a base URL. Empty for a vendor's public service, but not for its regional hosts."""
    host = _host(url)
    if not url or host.lower() in VENDOR_HOSTS:
        return ""
    return host or "a base URL that is not valid"


def is_private(url: str | None) -> bool:
    """Whether a URL names this machine or an address on a private network."""
    host = _host(url)
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"


def _host(url: str | None) -> str:
    """Return a base URL's host. Empty if the URL is not valid."""
    match = _BASE_URL.match(url or "")
    if not match:
        return ""
    return match["host"].strip("[]")
