"""The Claude Code plugin, in which the session's subagents answer the engine's calls."""
