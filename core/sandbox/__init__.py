"""What a project's commands and an agent's shell may see and touch."""
