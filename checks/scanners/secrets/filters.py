"""Telling a real secret from the placeholders, variables and test passwords that the rules also match."""

import re

from gauntlet.checks.scanners.secrets.hits import Hit
from gauntlet.checks.scanners.secrets.randomness import looks_random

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
