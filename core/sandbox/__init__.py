"""Confines a project's commands and an agent's shell to what they need. Start at policy.py."""
