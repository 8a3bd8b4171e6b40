"""Runs the command line as `python -m gauntlet.cli`."""

from gauntlet.cli.main import main

main()
