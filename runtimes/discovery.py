"""Which runtimes this machine has, found without spending anything."""

import asyncio
import pkgutil

from ..core.settings import Settings
from .base import Availability, Provider

HOST = "native"
PROVIDERS = {
    "claude": "claude_cli:ClaudeCli",
    "codex": "codex_cli:CodexCli",
    "anthropic": "anthropic_api:AnthropicApi",
    "openai": "openai_api:OpenAiApi",
}


def provider(name: str, settings: Settings) -> Provider:
    """A name of the user's own stands for an OpenAI-compatible server."""
    kind = pkgutil.resolve_name(f"{__package__}.{PROVIDERS.get(name, PROVIDERS['openai'])}")
    made: Provider = kind(name, settings)
    return made


async def survey(settings: Settings) -> list[Availability]:
    return await asyncio.gather(*(provider(name, settings).probe() for name in settings.runtimes if name != HOST))
