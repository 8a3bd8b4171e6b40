"""Git: the user's checkout, a run's own repository, and the worktrees made from it."""
