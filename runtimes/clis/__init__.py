"""Models reached through Claude Code or Codex."""
