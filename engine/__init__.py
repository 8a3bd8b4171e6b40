"""What builds, refactors, audits and quality rounds share."""
