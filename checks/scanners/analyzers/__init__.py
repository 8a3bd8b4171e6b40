"""Static analyzers, run in the sandbox with no network. What they find is a hint for a model, never a verdict.

To add one, give it an entry in `catalog.CATALOG`.
"""

from gauntlet.checks.scanners.analyzers.catalog import ANALYZERS
from gauntlet.checks.scanners.analyzers.running import Analysis, analyze

__all__ = ["ANALYZERS", "Analysis", "analyze"]
