"""Mutation testing: making code wrong on purpose, to see whether its tests fail."""
