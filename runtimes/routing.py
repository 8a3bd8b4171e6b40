"""The order in which a role tries runtimes and models."""

from gauntlet.core.settings import Role, Settings
from gauntlet.runtimes.base import Availability
from gauntlet.runtimes.registry import HOST

# OpenAI retires a model from ChatGPT plans long before its API. Each successor is the one that Codex itself suggests.
SUCCESSORS_ON_PLANS = {"gpt-5.5": "gpt-6-sol"}


def runtimes_for(role: Role, settings: Settings) -> list[str]:
    """The preferred runtime, its fallback, then the rest of the profile."""
    profile = settings.profiles[settings.profile]
    preferred = settings.roles[role].runtime
    # The host stands in for whatever the profile leaves out.
    order = [preferred, settings.runtimes[preferred].fallback, HOST, *profile]
    # A runtime that the user added, and put in no profile, is meant for the roles that name it.
    listed = {name for names in settings.profiles.values() for name in names}
    return [name for name in dict.fromkeys(order) if name and (name in profile or name not in listed)]


def models_for(role: Role, available: Availability, settings: Settings, escalated: bool = False) -> list[str]:
    """The standard model comes last, since an account may lack any of the others."""
    wanted = settings.roles[role]
    offered = settings.runtimes[available.runtime]
    order = [
        offered.strong_model if escalated else None,
        wanted.model if available.runtime == wanted.runtime else None,
        offered.light_model if wanted.tier == "light" and not escalated else None,
        offered.model,
    ]
    return list(dict.fromkeys(_served_as(model, available) for model in order if model))


def standard_model(available: Availability, settings: Settings) -> str:
    return _served_as(settings.runtimes[available.runtime].model, available)


def _served_as(model: str, available: Availability) -> str:
    model = available.models.get(model, model)
    return SUCCESSORS_ON_PLANS.get(model, model) if available.account == "subscription" else model


def escalation_order(runtimes: list[str], settings: Settings) -> list[str]:
    """Given the usable runtimes: the first if it has a stronger model, or else the first with a different one."""
    if not runtimes or (usual := settings.runtimes[runtimes[0]]).strong_model:
        return runtimes
    return sorted(runtimes, key=lambda name: settings.runtimes[name].model == usual.model)
