"""Finding secrets in bytes: Kingfisher's rules and ours, less what is plainly a word or a placeholder."""

import contextlib
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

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

# For each letter, those that commonly follow it in English words and in identifiers.
_FOLLOWERS = dict(
    pair.split(":")
    for pair in (
        *("a:bcdfgiklmnprstuvwxy", "b:aeiloruy", "c:acehiklortu", "d:abdeiorsu", "e:abcdefgilmnpqrstvwxy"),
        *("f:aefiloru", "g:aeghilnoru", "h:aeiort", "i:abcdefglmnoprstvxz", "j:aeosuw", "k:eis", "l:adeilostuy"),
        *("m:abeimopuy", "n:acdefginostuvy", "o:abcdfgiklmnoprstuvw", "p:aehiloprtu", "q:lu", "r:acdegikmnorstuvy"),
        *("s:acehikopstuwy", "t:acehioprstuy", "u:abcdegilmnprst", "v:aeio", "w:aehior", "x:eipt", "y:eops", "z:e"),
    )
)
_LOOKALIKES = str.maketrans("013457@$", "oieastas")
_PLACEHOLDER = re.compile(
    r"pass|secret|token|test|fake|dummy|mock|[sx]ample|demo|change|your|xxxx|placeholder|redacted|invalid|wrong"
)
_NOT_A_VALUE = re.compile(
    r"[$%]\(?[A-Za-z_]+\)?[s%]?$|.*(\{[\w.()-]*\}|\$\{|<[\w -]*>|\.\.\.|\*\*\*|\[REDACTED\])", re.DOTALL
)
_DIGEST_OR_ADDRESS = re.compile(
    r"sha\d+[-:]|\$(2[aby]|argon2|pbkdf2)|pbkdf2[_:]|\w+://|0x[0-9a-fA-F]{40}$|pk_|\d+(\.\d+)+$"
)
_NAME = re.compile(rb"[\w-]*(?:secret|token|pass|pwd|credential|key)[\w-]*", re.IGNORECASE)
# Whole words only: a next_token is harmless, and a NEXTAUTH_SECRET is not.
_HARMLESS_NAME = re.compile(
    r"(^|_)(public|publishable|hashed|tokeniz)|(site|cache|gpg|idempotency)_?key$|"
    r"(page|next|forward|backward|sequence|cursor|continuation|csrf|xsrf|middleware|idempotency)_?token$|"
    r"_(hash|digest|sha\d+|checksum|address|pattern|regex|chars|alphabet|id|name|url|uri|path|file|arn|type)s?$"
)
_LOCAL_HOST = re.compile(
    rb"@([\w-]+|127\.[\d.]+|0\.0\.0\.0|[\w.-]*(example\.\w+|\.(test|local|invalid|example)))(?![\w.-])"
)
_CHOSEN_BY_PEOPLE = ("assigned", "configured", "authorization", "curl", "hashicorp-tf-password", "nuget")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Hit(NamedTuple):
    kind: str
    value: str
    line: int
    start: int
    end: int
    """In bytes. For a value that was found encoded, the span is that of its encoding."""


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


def _is_secret(hit: Hit, data: bytes) -> bool:
    if hit.kind == "private-key":
        # The rule also matches code that names a key's first and last lines.
        return any(map(looks_random, re.findall(r"[A-Za-z0-9+/]{40,}", hit.value)))
    if _NOT_A_VALUE.match(hit.value) or hit.value.endswith(("EXAMPLE", "EXAMPLEKEY")):
        return False
    if hit.kind == "credential-uri":
        remote = data[hit.end : hit.end + 1] == b"@" and not _LOCAL_HOST.match(data, hit.end)
        return not is_placeholder(hit.value) and len(hit.value) >= 6 and (remote or looks_random(hit.value))
    if hit.kind in ("assigned-secret", "configured-secret"):
        name = _name_before(hit, data)
        if _HARMLESS_NAME.search(name) or _DIGEST_OR_ADDRESS.match(hit.value):
            return False
        if "token" in name and _UUID.fullmatch(hit.value):
            return False
        # Without quotes and digits it is far more likely to be a variable.
        if hit.kind == "configured-secret" and not re.search(r"\d|([a-z][A-Z].*){6}", hit.value[:200]):
            return False
    if hit.kind.startswith(_CHOSEN_BY_PEOPLE):
        return looks_random(hit.value) and not _is_invented(hit.value)
    # A provider's prefix is evidence already, and may itself say `test`. Only what is nearly all words is let go.
    return looks_random(hit.value, share=0.2)


def _name_before(hit: Hit, data: bytes) -> str:
    """In snake case."""
    name = (_NAME.findall(data[max(0, hit.start - 120) : hit.start]) or [b""])[-1].decode()
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def is_placeholder(value: str) -> bool:
    return bool(_NOT_A_VALUE.match(value) or _PLACEHOLDER.search(value.lower().translate(_LOOKALIKES)))


def _is_invented(value: str) -> bool:
    """The kind of password that tests are given: a placeholder, or words with digits for some of their letters."""
    undated = re.sub(r"20\d\d$", "", value)
    spelled = re.sub(r"(?<=[A-Za-z])[013457@$](?![0-9])", lambda digit: digit[0].translate(_LOOKALIKES), undated)
    return len(value) < 30 and (is_placeholder(value) or not looks_random(spelled, share=0.25))


def looks_random(value: str, share: float = 0.4) -> bool:
    """Whether many neighbouring characters are ones that words, counting and repetition do not put together.

    Entropy cannot tell: `get_token_from_header_v2` has as much of it as a key of its length.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})", " ", value[:500])
    pairs = [pair for word in re.findall(r"[A-Za-z0-9]+", words) for pair in pairwise(word)]
    odd = sum(not _is_natural(*pair) for pair in pairs)
    return odd >= 14 or odd >= share * max(len(pairs), 12)


def _is_natural(first: str, second: str) -> bool:
    if ord(second) - ord(first) in (0, 1):
        return True
    return not (first.islower() and second.isupper()) and second.lower() in _FOLLOWERS.get(first.lower(), "")
