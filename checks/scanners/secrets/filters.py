"""Telling a real secret from the placeholders, variables and test passwords that the rules also match."""

import re

from gauntlet.checks.scanners.secrets.hits import Hit
from gauntlet.checks.scanners.secrets.randomness import looks_random

# The kinds of rule that go by a value's surroundings, because the value has no provider's prefix.
_KINDS_WITHOUT_PREFIX = ("assigned", "configured", "authorization", "curl", "hashicorp-tf-password", "nuget")
_MIN_URI_PASSWORD = 6
_MAX_INVENTED_PASSWORD = 29
_MAX_BYTES_BEFORE_VALUE = 120
_MAX_CHARACTERS_READ = 200

_LOOKALIKES = str.maketrans("013457@$", "oieastas")  # `P@ssw0rd` becomes `Password`.
_LOOKALIKE_AFTER_LETTER = re.compile(r"(?<=[A-Za-z])[013457@$](?![0-9])")
_FINAL_YEAR = re.compile(r"20\d\d$")
_PLACEHOLDER_WORD = re.compile(
    r"pass|secret|token|test|fake|dummy|mock|[sx]ample|demo|change|your|xxxx|placeholder|redacted|invalid|wrong"
)
_VARIABLE_OR_BLANK = re.compile(
    r"""
    [$%] \(? [A-Za-z_]+ \)? [s%]? $     # $TOKEN, %TOKEN% or %(token)s
    | .* (
        \{ [\w.()-]* \}                 # {token}
        | \$\{                          # ${TOKEN
        | < [\w -]* >                   # <your key>
        | \.\.\. | \*\*\* | \[REDACTED\]
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_DIGEST_OR_ADDRESS = re.compile(
    r"""
    sha\d+[-:]                          # sha512-...
    | \$ (2[aby] | argon2 | pbkdf2)     # a hashed password
    | pbkdf2[_:]                        # the same, as Django and Flask store it
    | \w+://                            # a URL
    | 0x[0-9a-fA-F]{40}$                # an Ethereum address
    | pk_                               # a publishable key
    | \d+ (\.\d+)+ $                    # a version or an object identifier
    """,
    re.VERBOSE,
)
_NAME_OF_SECRET = re.compile(rb"[\w-]*(?:secret|token|pass|pwd|credential|key)[\w-]*", re.IGNORECASE)  # db_password
_WORD_BOUNDARY_IN_NAME = re.compile(r"(?<=[a-z])(?=[A-Z])|-")  # In `apiKey` and `api-key`.
# Whole words only: a next_token is harmless, and a NEXTAUTH_SECRET is not.
_HARMLESS_NAME = re.compile(
    r"""
    (^|_) (public|publishable|hashed|tokeniz)
    | (site|cache|gpg|idempotency) _?key$
    | (page|next|forward|backward|sequence|cursor|continuation|csrf|xsrf|middleware|idempotency) _?token$
    | _ (hash|digest|sha\d+|checksum|address|pattern|regex|chars|alphabet|id|name|url|uri|path|file|arn|type) s?$
    """,
    re.VERBOSE,
)
_LOCAL_HOST = re.compile(
    rb"""
    @ (
        [\w-]+                          # localhost, or a container's name
        | 127\.[\d.]+ | 0\.0\.0\.0
        | [\w.-]* (example\.\w+ | \.(test|local|invalid|example))
    ) (?![\w.-])
    """,
    re.VERBOSE,
)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LINE_OF_PRIVATE_KEY = re.compile(r"[A-Za-z0-9+/]{40,}")
_DIGIT_OR_MANY_CASE_CHANGES = re.compile(r"\d|([a-z][A-Z].*){6}")


def is_secret(hit: Hit, data: bytes) -> bool:
    """Return whether a rule's match is likely to be a real secret. `data` is what the rule was matched against."""
    if hit.kind == "private-key":
        # The rule also matches code that only names a key's first and last lines.
        return any(looks_random(line) for line in _LINE_OF_PRIVATE_KEY.findall(hit.value))
    if _VARIABLE_OR_BLANK.match(hit.value) or hit.value.endswith(("EXAMPLE", "EXAMPLEKEY")):
        return False
    if hit.kind == "credential-uri":
        return _is_real_uri_password(hit, data)
    if hit.kind in ("assigned-secret", "configured-secret") and _is_harmless_assignment(hit, data):
        return False
    if hit.kind.startswith(_KINDS_WITHOUT_PREFIX):
        return looks_random(hit.value) and not _is_invented(hit.value)
    # A provider's prefix is evidence already, and may itself say `test`. Only what is nearly all words is let go.
    return looks_random(hit.value, share=0.2)


def is_placeholder(value: str) -> bool:
    """Return whether the value stands in for a secret, as `$TOKEN` and `y0ur-key` do."""
    if _VARIABLE_OR_BLANK.match(value):
        return True
    return bool(_PLACEHOLDER_WORD.search(value.lower().translate(_LOOKALIKES)))


def _is_real_uri_password(hit: Hit, data: bytes) -> bool:
    """Judge the password in `postgres://user:PASSWORD@host`. For a remote host, even a weak one counts."""
    if is_placeholder(hit.value) or len(hit.value) < _MIN_URI_PASSWORD:
        return False
    is_remote = data.startswith(b"@", hit.end) and not _LOCAL_HOST.match(data, hit.end)
    return is_remote or looks_random(hit.value)


def _is_harmless_assignment(hit: Hit, data: bytes) -> bool:
    """Return whether the name or the value in `name = value` shows that it is no secret."""
    name = _name_before(hit, data)
    if _HARMLESS_NAME.search(name) or _DIGEST_OR_ADDRESS.match(hit.value):
        return True
    if "token" in name and _UUID.fullmatch(hit.value):
        return True
    if hit.kind == "configured-secret":
        # This rule matches values without quotes. One without digits too is far more likely to be a variable.
        return not _DIGIT_OR_MANY_CASE_CHANGES.search(hit.value[:_MAX_CHARACTERS_READ])
    return False


def _name_before(hit: Hit, data: bytes) -> str:
    """Return the name that the value is assigned to, in snake case, or an empty string."""
    start = max(0, hit.start - _MAX_BYTES_BEFORE_VALUE)
    names = _NAME_OF_SECRET.findall(data[start : hit.start])
    if not names:
        return ""
    return _WORD_BOUNDARY_IN_NAME.sub("_", names[-1].decode()).lower()


def _is_invented(value: str) -> bool:
    """Return whether it is the kind of password that tests are given: a placeholder, or words like `S3cur3Key2024`."""
    if len(value) > _MAX_INVENTED_PASSWORD:
        return False
    if is_placeholder(value):
        return True
    undated = _FINAL_YEAR.sub("", value)
    spelled_out = _LOOKALIKE_AFTER_LETTER.sub(lambda match: match[0].translate(_LOOKALIKES), undated)
    return not looks_random(spelled_out, share=0.25)
