"""Python imports this at start-up when its folder is on PYTHONPATH."""

import gauntlet_observer  # noqa: F401
