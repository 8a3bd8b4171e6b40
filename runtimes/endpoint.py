"""Where a runtime's requests go, and the key that pays for them."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gauntlet.core.settings import RuntimeSettings
from gauntlet.runtimes.base import Availability

VENDOR_HOSTS = ("api.anthropic.com", "api.openai.com")
SECRET_NAME = re.compile(r"auth|key|token|secret|password|header", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    base_url: str | None
    variable: str | None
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
        """The first of `key_variables` that is set holds the key."""
        url = settings.base_url or environment.get(url_variable) or None
        names = [name for name in key_variables if name and environment.get(name, "").strip()]
        needs_key = not settings.base_url and not is_private(url)
        key = environment[names[0]].strip() if names else ""
        return cls(url, names[0] if names else settings.key_variable, needs_key, key)

    @property
    def is_vendor(self) -> bool:
        """Regional hosts, such as eu.api.openai.com, included."""
        return not self.base_url or f".{_host(self.base_url)}".endswith((".api.anthropic.com", ".api.openai.com"))

    @property
    def provider(self) -> str:
        return provider_at(self.base_url)

    def availability(self, runtime: str, version: str = "") -> Availability:
        found = Availability(runtime=runtime, usable=False, version=version, provider=self.provider)
        host = _host(self.base_url)
        if self.base_url and not host:
            problem = "its base URL must start with http:// or https:// and name a host"
        elif not (self.key.isascii() and self.key.isprintable()):
            problem = f"{self.variable} holds characters that no key has; set it again"
        elif self.key:
            detail = f"the metered API key in {self.variable}" + (f", through {host}" if host else "")
            return found.model_copy(update={"usable": True, "account": "api", "detail": detail})
        elif not self.needs_key:
            detail = f"no account: it uses the server at {host} without a key"
            return found.model_copy(update={"usable": True, "account": "local", "detail": detail})
        else:
            problem = f"set {self.variable}" if self.variable else "give it a base_url or a key_variable"
        return found.model_copy(update={"detail": problem})


def provider_at(url: str | None) -> str:
    """Name the provider at a base URL. Empty for a vendor's public service, but not for its regional hosts."""
    host = _host(url)
    if not url or host.lower() in VENDOR_HOSTS:
        return ""
    return host or "a base URL that is not valid"


def _host(url: str | None) -> str:
    found = re.match(r"https?://(?:[^/@]*@)?(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?(/\S*)?$", url or "", re.IGNORECASE)
    return found[1].strip("[]") if found else ""


def is_private(url: str | None) -> bool:
    host = _host(url)
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"
