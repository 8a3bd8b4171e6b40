"""The Claude Code plugin, in which the session's subagents answer the engine's calls.

A slash command starts the ordinary command line as a detached process (`engine.py`), whose runtime (`host.py`) posts
each call as a step in a folder (`mailbox.py`). The session's main model, the host, starts a subagent for each step.
Claude Code's hooks (`hooks.py`, `permissions.py`) confine that subagent, and put its answer in the mailbox.
"""
