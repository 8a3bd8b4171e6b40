"""Matching bytes against the rules for secrets: Kingfisher's, and ours in checks/data/secret-rules.yml."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gauntlet.checks.scanners.secrets.filters import (
    _is_secret,
)
from gauntlet.checks.scanners.secrets.hits import Hit
from gauntlet.core import cache
from gauntlet.core.paths import SHIPPED, cache_folder

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Rules


RULE_FILE = SHIPPED / "checks/data/secret-rules.yml"
# Compiling takes seconds, so the result is kept with the bytecode, where it outlives a scratch home.
BESIDE_CODE = SHIPPED / "checks/__pycache__/secret-rules"
GIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# Most built-in rules want a quote or a space after a key, and so miss one beside a comma, a tag or a colour.
_ENDINGS = b",)]}<>&|*" + bytes([*range(9), 11, 12, *range(14, 32), *range(127, 256)])
_ENDINGS_TO_SPACES = bytes.maketrans(_ENDINGS, b" " * len(_ENDINGS))
_PUNCTUATION = re.compile(rb"\.(?=\s|$)|\\[nrt]?| \[[0-9;]+m")


class Detector:
    """Offline: nothing here builds Kingfisher's `Validator`, the only part of it that reaches a network."""

    def __init__(self) -> None:
        from kingfisher_sdk import Scanner

        # With no `policy`, inline ignore comments mean nothing.
        self._scanner = Scanner(_compiled_rules())

    def find(self, data: bytes, path: str = "") -> Iterator[Hit]:
        from kingfisher_sdk import ScanInput

        # Kingfisher takes text with NULs for UTF-16, which would move every offset.
        data = data.replace(b"\0", b" ")
        # Given a path it applies rules for that kind of file, but skips lockfiles and images. So do both.
        results = [self._scanner.scan(data)]
        if path:
            results.append(self._scanner.scan_input(ScanInput(path=path, data=data)))
        spaced = _PUNCTUATION.sub(lambda match: b" " * len(match[0]), data.translate(_ENDINGS_TO_SPACES))
        results.append([each for each in self._scanner.scan(spaced) if "configured-secret" not in each.rule_id])
        hits = (_hit(each) for found in results for each in found if each.visible)
        return (hit for hit in hits if _is_secret(hit, data))


def _compiled_rules() -> "Rules":
    """Kingfisher writes its cache atomically, checks its digest, and bypasses a folder that others could write to.

    It also bypasses one that is full or is evicted meanwhile, at the price of compiling the rules again.
    """
    from kingfisher_sdk import Rules

    of_user = cache_folder() / "secret-rules"
    if not any(of_user.glob("*.vscdb")) and os.access(BESIDE_CODE.parent.parent, os.W_OK):
        rules = Rules([RULE_FILE], confidence="low", cache_dir=BESIDE_CODE)
        if rules.cache_status != "bypassed":
            return rules
    with contextlib.suppress(OSError):
        cache.use(of_user.name, writing=True)
    return Rules([RULE_FILE], confidence="low", cache_dir=of_user)


def _hit(found: "Finding") -> Hit:
    kind = re.sub(r"^(betterleaks\.|gauntlet\.|veles\.secrets/)|\.\d+$", "", found.rule_id)
    where = found.location
    start, end = where["start_offset"], where["end_offset"]
    if kind == "mongodb-connection-string" and (password := found.captures.get("password")):
        if not found.is_base64_encoded:
            start += found.secret.index(f":{password}@") + 1
            end = start + len(password)
        return Hit("credential-uri", password, where["line"], start, end)
    return Hit(kind.removeprefix("generic-"), found.secret, where["line"], start, end)
