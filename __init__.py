"""Gauntlet: requirements in, verified code out. The Python API is in `gauntlet.api`."""

__version__ = "0.1.0"
