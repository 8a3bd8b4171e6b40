"""The secret gate, and the redaction of all that Gauntlet writes.

`scanner` is the way in. It asks `search`, which joins the user's own keys to what the rules in `detector` find.
`filters` drops the matches that are no secret, and `redaction` masks the rest.
"""

from gauntlet.checks.scanners.secrets.redaction import MARK
from gauntlet.checks.scanners.secrets.scanner import SecretScanner

__all__ = ["MARK", "SecretScanner"]
