"""Runs a command under a supervisor, within caps on time, memory, processes and disk. Start at process.py."""
