"""The verifier's five rules, each from evidence to blocks and notes."""
