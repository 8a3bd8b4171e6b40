"""A session is one process's turn at a run: the first, or a resume."""
