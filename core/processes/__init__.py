"""Running a command under a supervisor, within caps on time, memory, processes and disk."""
