"""Supplying a project's dependencies from a shared, read-only cache, and regenerating its lockfile."""
