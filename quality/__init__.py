"""Gated quality rounds on an existing repository."""
