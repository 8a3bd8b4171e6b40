"""Which runtimes this machine has, found without spending anything."""

import pkgutil

from ..core.settings import Settings
from .base import Provider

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
