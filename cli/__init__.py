"""The command line. Start at `main`.

Commands import the engine inside their functions, and not at the top of the file, so that `--help` stays instant.
"""
