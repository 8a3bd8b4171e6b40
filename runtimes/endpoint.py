"""Where a runtime's requests go, and the key that pays for them."""

import ipaddress
import os
import re
from dataclasses import dataclass, field

from ..core.settings import RuntimeSettings
from .base import Availability


@dataclass(frozen=True)
class Endpoint:
    base_url: str | None
    variable: str | None
    needs_key: bool
    key: str = field(repr=False)

    @classmethod
    def find(cls, settings: RuntimeSettings, url_variable: str, *key_variables: str | None) -> "Endpoint":
        """The first of `key_variables` that is set holds the key."""
        url = settings.base_url or os.environ.get(url_variable) or None
        names = [name for name in key_variables if name and os.environ.get(name, "").strip()]
        needs_key = not settings.base_url and not _is_private(_host(url))
        key = os.environ[names[0]].strip() if names else ""
        return cls(url, names[0] if names else settings.key_variable, needs_key, key)

    @property
    def is_vendor(self) -> bool:
        """Regional hosts, such as eu.api.openai.com, included."""
        return not self.base_url or f".{_host(self.base_url)}".endswith((".api.anthropic.com", ".api.openai.com"))

    @property
    def is_gateway(self) -> bool:
        """A third party with a key of its own, which must never be sent a subscription's login."""
        return bool(self.key) and not self.is_vendor and not _is_private(_host(self.base_url))

    def availability(self, runtime: str, version: str = "") -> Availability:
        host = _host(self.base_url)
        if self.base_url and not host:
            problem = "its base URL must start with http:// or https:// and name a host"
        elif not (self.key.isascii() and self.key.isprintable()):
            problem = f"{self.variable} holds characters that no key has; set it again"
        elif self.key:
            detail = f"the metered API key in {self.variable}" + (f", through {host}" if host else "")
            return Availability(runtime=runtime, usable=True, version=version, account="api", detail=detail)
        elif not self.needs_key:
            detail = f"no account: it uses the server at {host} without a key"
            return Availability(runtime=runtime, usable=True, version=version, account="local", detail=detail)
        else:
            problem = f"set {self.variable}" if self.variable else "give it a base_url or a key_variable"
        return Availability(runtime=runtime, usable=False, version=version, detail=problem)


def _host(url: str | None) -> str:
    found = re.match(r"https?://(?:[^/@]*@)?(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?(/\S*)?$", url or "", re.IGNORECASE)
    return found[1].strip("[]") if found else ""


def _is_private(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"
