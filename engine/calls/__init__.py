"""Asking a role: one journalled model call, within the budget, and what follows a gap."""
