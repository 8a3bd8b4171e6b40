"""Codex, run as `codex exec`."""
