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
    """Return Gauntlet's default settings, with none of the user's."""
    return Settings.model_validate(read_layer(SHIPPED / "config.json"))


def is_chosen(runtime: str, role: Role, settings: Settings) -> bool:
    """Whether the user's settings, and not the shipped ones, send this role to this runtime."""
    return (
        _is_set_up_by_user(runtime, settings)
        or _is_chosen_for_role(runtime, role, settings)
        or _is_chosen_as_fallback(runtime, role, settings)
        or _is_in_users_profile(runtime, settings)
    )


def withheld(public: Availability, configured: Availability) -> Availability:
    """Mark a public runtime as unusable, with the reason and the setting that would allow it."""
    account = public.account or "api"
    reason = (
        f"not used, because {configured.runtime} is set up for {configured.provider} and this would send your code"
        f' elsewhere. To allow it, set runtimes.{public.runtime}.account to "{account}" in Gauntlet\'s settings'
    )
    return Availability(runtime=public.runtime, usable=False, version=public.version, detail=reason)


def _is_set_up_by_user(runtime: str, settings: Settings) -> bool:
    if runtime not in shipped_settings().runtimes:
        return True
    runtime_settings = settings.runtimes[runtime]
    return bool(runtime_settings.base_url) or runtime_settings.account != "auto"


def _is_chosen_for_role(runtime: str, role: Role, settings: Settings) -> bool:
    return runtime == settings.roles[role].runtime and runtime != shipped_settings().roles[role].runtime


def _is_chosen_as_fallback(runtime: str, role: Role, settings: Settings) -> bool:
    preferred = settings.roles[role].runtime
    if runtime != settings.runtimes[preferred].fallback:
        return False
    shipped = shipped_settings().runtimes.get(preferred)
    return shipped is None or runtime != shipped.fallback


def _is_in_users_profile(runtime: str, settings: Settings) -> bool:
    profile = settings.profiles[settings.profile]
    return runtime in profile and profile != shipped_settings().profiles.get(settings.profile)
