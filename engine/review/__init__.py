"""The reviewers, and what becomes of their findings."""
