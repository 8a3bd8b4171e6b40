"""Which runtimes this machine has, found without spending anything."""

import pkgutil

from gauntlet.core.settings import Settings
from gauntlet.runtimes.base import Provider

HOST = "native"
PROVIDERS = {
    "claude": "clis.claude.runtime:ClaudeCli",
    "codex": "clis.codex.runtime:CodexCli",
    "anthropic": "api.anthropic_api:AnthropicApi",
    "openai": "api.openai_api:OpenAiApi",
}


def provider(name: str, settings: Settings) -> Provider:
    """A name of the user's own stands for an OpenAI-compatible server."""
    kind = pkgutil.resolve_name(f"{__package__}.{PROVIDERS.get(name, PROVIDERS['openai'])}")
    made: Provider = kind(name, settings)
    return made
