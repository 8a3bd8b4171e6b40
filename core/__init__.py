"""Records, settings, the journal, git, processes and the sandbox."""
