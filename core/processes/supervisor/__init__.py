"""The small program that runs each command, holds it to its caps and ends all that it started."""
