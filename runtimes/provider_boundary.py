"""Keeps code with the user's own provider.

Once a runtime is set up for a cloud or a gateway, the vendors' public services are used only where the user has chosen
them in Gauntlet's settings. A login or key that merely exists on the machine is not a choice.
"""

from functools import cache

from gauntlet.core.config import read_layer
from gauntlet.core.paths import SHIPPED
from gauntlet.core.settings import Role, Settings
from gauntlet.runtimes.base import Availability


@cache
def shipped_settings() -> Settings:
    return Settings.model_validate(read_layer(SHIPPED / "config.json"))


def is_chosen(runtime: str, role: Role, settings: Settings) -> bool:
    """Whether the user's settings, and not the shipped ones, send this role to this runtime."""
    shipped = shipped_settings()
    own = settings.runtimes[runtime]
    if runtime not in shipped.runtimes or own.base_url or own.account != "auto":
        return True

    preferred = settings.roles[role].runtime
    if runtime == preferred and runtime != shipped.roles[role].runtime:
        return True

    shipped_fallback = shipped.runtimes[preferred].fallback if preferred in shipped.runtimes else None
    if runtime == settings.runtimes[preferred].fallback and runtime != shipped_fallback:
        return True

    profile = settings.profiles[settings.profile]
    return runtime in profile and profile != shipped.profiles.get(settings.profile)


def withheld(public: Availability, configured: Availability) -> Availability:
    """Mark a public runtime as unusable, with the reason and the setting that would allow it."""
    account = public.account or "api"
    reason = (
        f"not used, because {configured.runtime} is set up for {configured.provider} and this would send your code"
        f' elsewhere. To allow it, set runtimes.{public.runtime}.account to "{account}" in Gauntlet\'s settings'
    )
    return Availability(runtime=public.runtime, usable=False, version=public.version, detail=reason)
