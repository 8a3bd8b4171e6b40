"""The small program that runs each command, holds it to its caps and ends all that it started.

It is a process of its own, since a Gauntlet that is killed with -9 can clean up nothing. It starts before every
command, so on Unix its files import only each other and the quickest parts of the standard library: not even `typing`
or `pathlib`. They run outside the `gauntlet` package, which is why each has one set of imports for the type checker and
one for real.
"""
