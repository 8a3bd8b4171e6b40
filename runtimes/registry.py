"""The list of runtimes.

To add one, write its class, add a line to `RUNTIME_CLASSES`, and give it an entry under `runtimes` in config.json.
An API goes in `api/` and subclasses `ApiRuntime`. A CLI goes in `clis/` and subclasses `CliRuntime`.
"""

import pkgutil

from gauntlet.core.settings import Settings
from gauntlet.runtimes.base import DiscoverableRuntime

HOST = "native"
"""The name of the plugin's runtime: the Claude Code session that hosts the run. The plugin makes it itself."""

# Named as text, so that a runtime is imported only when it is needed.
RUNTIME_CLASSES = {
    "claude": "gauntlet.runtimes.clis.claude.runtime:ClaudeCli",
    "codex": "gauntlet.runtimes.clis.codex.runtime:CodexCli",
    "anthropic": "gauntlet.runtimes.api.anthropic_api:AnthropicApi",
    "openai": "gauntlet.runtimes.api.openai_api:OpenAiApi",
}


def create_runtime(name: str, settings: Settings) -> DiscoverableRuntime:
    """Make the runtime of this name. A name that the user has added stands for an OpenAI-compatible server."""
    runtime_class = pkgutil.resolve_name(RUNTIME_CLASSES.get(name, RUNTIME_CLASSES["openai"]))
    runtime: DiscoverableRuntime = runtime_class(name, settings)
    return runtime
