"""Claude Code, run as `claude -p`."""
