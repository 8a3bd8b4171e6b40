"""Models reached through a CLI. Each CLI has a folder, and the files beside them hold what they share.

A CLI keeps its login and network, so it gets no shell of its own. Its commands come back to Gauntlet over MCP and
run in the same sandbox as everything else.
"""
