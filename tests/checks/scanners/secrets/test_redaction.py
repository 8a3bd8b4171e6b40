"""Masking secrets in text and JSON data."""

import hashlib
import json
import random

import pytest

from gauntlet.checks.scanners.secrets import MARK

from support import write
from support.delivery import ALNUM, made_up_secrets

SECRETS = made_up_secrets()
TOKEN = SECRETS["anthropic"].value
PASSWORD = SECRETS["password"]


@pytest.mark.parametrize("kind", SECRETS)
def test_redaction_removes_the_value_and_keeps_the_text_around_it(new_scanner, kind):
    value, line = SECRETS[kind]
    for text in (f"café ☕\0 {line}\nafter", json.dumps(f"café {line}\nafter")):
        redacted = new_scanner().redact(text)
        assert value not in redacted
        assert MARK in redacted
        assert redacted.startswith(text[:4])
        assert redacted.endswith(text[-5:])
        assert new_scanner().redact(redacted) == redacted, "a second pass must change nothing"


def test_redaction_keeps_the_shape_of_json_data(scanner):
    data = {"n": [1, None, True], TOKEN: [PASSWORD.line]}
    assert scanner.redact(data) == {"n": [1, None, True], MARK: [f'db_password = "{MARK}"']}


def test_a_value_is_masked_where_it_is_quoted_without_its_context(scanner):
    quoted, _ = scanner.redact([f"I saw {PASSWORD.value}.", PASSWORD.line])
    assert quoted == f"I saw {MARK}."


def test_a_git_id_is_masked_only_where_it_is_used_as_a_secret(scanner):
    tree = hashlib.sha1(b"tree").hexdigest()
    assert scanner.redact([tree, f"token: '{tree}'"]) == [tree, f"token: '{MARK}'"]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPENAI_API_KEY", "plain words of a key"),
        ("DEPLOY_TOKEN", "".join(random.Random(1).choices(ALNUM, k=20))),
    ],
)
def test_the_users_own_keys_are_masked_whatever_they_look_like(new_scanner, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert new_scanner().redact(f"{value}, x{value}x") == f"{MARK}, x{MARK}x"


def test_a_short_key_for_a_local_server_is_not_masked(new_scanner, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ollama")
    assert new_scanner().redact("The model runs on ollama") == "The model runs on ollama"


def test_the_passwords_in_a_carried_file_are_masked_and_its_other_values_are_not(new_scanner, tmp_path):
    settings = "\ufeffDB_PASSWORD='winter-is-here-2031'\r\nAPP_NAME=bookkeeping-2031\r\nDB_PASS=postgres\r\n"
    write(tmp_path, {".env": settings})
    scanner = new_scanner(carried=[tmp_path / ".env", tmp_path / "absent"])
    assert scanner.redact("winter-is-here-2031 bookkeeping-2031 postgres") == f"{MARK} bookkeeping-2031 postgres"


@pytest.mark.slow
def test_a_flood_of_secrets_is_redacted_whole(scanner):
    rng = random.Random(0)
    text = "".join(f"ghp_{''.join(rng.choices(ALNUM, k=36))}\n" for _ in range(10_000))
    assert scanner.redact(text) == f"{MARK}\n" * 10_000
