import gauntlet_observer  # noqa: F401
