"""Evidence gathered without a model: tests, probes, analyzers and secrets."""
