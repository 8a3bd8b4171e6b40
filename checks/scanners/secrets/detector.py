"""Matching bytes against the rules for secrets: Kingfisher's, and ours in checks/data/secret-rules.yml."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gauntlet.checks.scanners.secrets.filters import is_secret
from gauntlet.checks.scanners.secrets.hits import Hit
from gauntlet.core import cache
from gauntlet.core.paths import SHIPPED, cache_folder

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Rules

RULE_FILE = SHIPPED / "checks/data/secret-rules.yml"
# Compiling the rules takes seconds, so the result is kept with the bytecode, where it outlives a scratch home.
_CACHE_BESIDE_CODE = SHIPPED / "checks/__pycache__/secret-rules"

# What stands around a rule's own name in an id such as `betterleaks.github-pat.1`.
_RULE_ID_AFFIXES = re.compile(r"^(betterleaks\.|gauntlet\.|veles\.secrets/)|\.\d+$")

# Every byte outside printable ASCII, but for tabs and line breaks.
_UNPRINTABLE = bytes([*range(9), 11, 12, *range(14, 32), *range(127, 256)])
_DELIMITERS = b",)]}<>&|*" + _UNPRINTABLE
_DELIMITERS_TO_SPACES = bytes.maketrans(_DELIMITERS, b" " * len(_DELIMITERS))
_PUNCTUATION = re.compile(
    rb"""
    \. (?=\s|$)         # a full stop
    | \\ [nrt]?         # an escape, as in JSON
    | \ \[ [0-9;]+ m    # a terminal colour, whose first byte has become a space already
    """,
    re.VERBOSE,
)


class Detector:
    """Finds secrets by rule. It is offline: it never builds Kingfisher's `Validator`, which alone uses a network."""

    def __init__(self) -> None:
        from kingfisher_sdk import Scanner

        # Given no `policy`, the scanner disregards comments such as `kingfisher:ignore`, which an agent could write.
        self._scanner = Scanner(_compiled_rules())

    def find(self, data: bytes, path: str = "") -> Iterator[Hit]:
        """Yield the secrets in the data. One secret may be yielded several times."""
        # Kingfisher takes text with NULs for UTF-16, which would move every offset.
        data = data.replace(b"\0", b" ")
        for match in self._matches(data, path):
            if not match.visible:
                continue
            hit = _to_hit(match)
            if is_secret(hit, data):
                yield hit

    def _matches(self, data: bytes, path: str) -> list["Finding"]:
        from kingfisher_sdk import ScanInput

        matches = list(self._scanner.scan(data))
        # Given a path, Kingfisher adds the rules for that kind of file, but skips lockfiles and images. So do both.
        if path:
            matches += self._scanner.scan_input(ScanInput(path=path, data=data))
        # Most built-in rules want a quote or a space after a key, and so miss one beside a comma, a tag or a colour.
        for match in self._scanner.scan(_blank_out_punctuation(data)):
            # Without its punctuation, a call such as `KEY=secrets.token_hex(32)` would pass for a setting.
            if "configured-secret" not in match.rule_id:
                matches.append(match)
        return matches


def _blank_out_punctuation(data: bytes) -> bytes:
    """Put spaces in place of whatever may stand right after a key. No offset moves."""
    spaced = data.translate(_DELIMITERS_TO_SPACES)
    return _PUNCTUATION.sub(lambda match: b" " * len(match[0]), spaced)


def _compiled_rules() -> "Rules":
    """Load the rules from a cache, or compile them into one: beside the code if possible, and else the user's.

    Kingfisher writes its cache atomically, checks its digest, and bypasses a folder that others could write to.
    It also bypasses one that is full or is evicted meanwhile, at the price of compiling the rules again.
    """
    from kingfisher_sdk import Rules

    user_cache = cache_folder() / "secret-rules"
    user_has_rules = any(user_cache.glob("*.vscdb"))
    if not user_has_rules and os.access(SHIPPED / "checks", os.W_OK):
        rules = Rules([RULE_FILE], confidence="low", cache_dir=_CACHE_BESIDE_CODE)
        if rules.cache_status != "bypassed":
            return rules
    with contextlib.suppress(OSError):
        cache.use(user_cache.name, writing=True)
    return Rules([RULE_FILE], confidence="low", cache_dir=user_cache)


def _to_hit(match: "Finding") -> Hit:
    kind = _RULE_ID_AFFIXES.sub("", match.rule_id)
    line = match.location["line"]
    start = match.location["start_offset"]
    end = match.location["end_offset"]
    if kind == "mongodb-connection-string" and (password := match.captures.get("password")):
        # This rule matches the whole address. Narrow it to the password, which is judged like that of any other URI.
        if not match.is_base64_encoded:
            start += match.secret.index(f":{password}@") + 1
            end = start + len(password)
        return Hit("credential-uri", password, line, start, end)
    return Hit(kind.removeprefix("generic-"), match.secret, line, start, end)
