"""Reading code without running it: secrets, static analyzers and money."""
