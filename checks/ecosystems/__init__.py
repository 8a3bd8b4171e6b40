"""One module for each language that the verifier can judge."""
