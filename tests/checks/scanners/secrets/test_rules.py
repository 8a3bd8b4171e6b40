"""Which lines hold a secret, and which only look as if they did."""

import base64
import hashlib

import pytest
import yaml
from kingfisher_sdk import Rules, Scanner

from gauntlet.checks.scanners.secrets import MARK
from gauntlet.checks.scanners.secrets.detector import RULE_FILE, _compiled_rules

from support.delivery import made_up_secrets

SECRETS = made_up_secrets()
RANDOM = SECRETS["constant"].value
SECRET_NAMES = [
    "NEXTAUTH_SECRET",
    "WEBSITE_API_KEY",
    "PAGERDUTY_TOKEN",
    "CSRF_SECRET",
    "CACHE_PASSWORD",
    "GPG_PASSPHRASE",
    "CURSOR_API_KEY",
    "API_KEY_SENDGRID",
    "FACEBOOK_PAGE_ACCESS_TOKEN",
    "HASH_SECRET",
]
HARMLESS_NAMES = ["nextPageToken", "nextForwardToken", "CACHE_KEY", "secret_id", "hashed_password"]
ASSIGNMENTS = [
    *(f'{name} = "{{}}"' for name in SECRET_NAMES),
    'password                = "{}"',
    'var apiKey string = "{}"',
    'var jwtSecret = []byte("{}")',
    'const API_KEY: &\'static str = "{}";',
    'let secret = String::from("{}");',
    'api_key: Final[str] = "{}"',
    'api_key: str | None = r"{}"',
    'secret = SecretStr("{}")',
    'API_KEY = (\n    "{}"\n)',
    "- name: PAYMENTS_TOKEN\n  value: {}",
    "{{ token: \x1b[32m'{}'\x1b[39m }}",
    '<add key="ApiKey" value="{}" />',
    '#define WIFI_PASSWORD   "{}"',
    "//packages.internal/:_auth={}",
    "machine build.internal\n  login deploy\n  password {}",
]
ORDINARY = [
    *(f'{name} = "{RANDOM}"' for name in HARMLESS_NAMES),
    "self._auth = HTTPBasicAuth(u1,p2x)",
    "_auth = make_oauth2_v3_client()",
    '#define CONFIG_KEY "display.brightness"',
    'TIMESTAMP_TOKEN = "1.2.840.113549.1.9.4"',
    "SECRET_KEY=secrets.token_urlsafe(32)",
    "JWT_SECRET: z.string().min(32)",
    'token = f"{user_id}:{b64_sig}"',
    "token = get_token_from_header_v2()",
    "token = refresh_oauth2_access_token",
    "api_key = settings.STRIPE_API_KEY_V2",
    "const accessToken = jwtSvc.mkTkn256(cfg);",
    'password = "test-password"',
    'password = "correct horse battery staple"',
    'password = "Password123!"',
    'password = "Tr0ub4dor&3"',
    'password = "C0mpl3x!Str1ng"',
    'password = "Sup3r$tr0ng99"',
    'api_key = "MyS3cur3Key!2024"',
    'STORAGE_KEY = "todo-app.v2.items"',
    'password = "S3cur3P@ssw0rd!"',
    'password = "Str0ng&L0ngPwd#2024_test"',
    'SECRET_KEY = "dev-only-change-in-production"',
    'api_key = "sk-ant-api03-your-key-goes-here-please"',
    'token = "abcdef1234567890"',
    'token = "550e8400-e29b-41d4-a716-446655440000"',
    'API_KEY_ENV = "ALPACA_API_SECRET_KEY"',
    'token_url = "https://oauth2.googleapis.com/token"',
    'TOKEN_PATTERN = "[A-Za-z0-9_-]{32,64}"',
    "password: ${{ secrets.DB_PASSWORD_2 }}",
    "POSTGRES_PASSWORD=${POSTGRES_PASSWORD}",
    "postgres://user:password@localhost/db",
    "postgresql+psycopg://postgres:postgres@db:5432/app",
    'f"postgres://{user}:{pw}@db.internal/app"',
    'headers = {"Authorization": f"Bearer {token}"}',
    "curl -H 'Authorization: Bearer YOUR_ACCESS_TOKEN' localhost",
    'pem.startswith("-----BEGIN PRIVATE KEY-----") and has_a_body_that_is_long_enough_for_the_rule(pem) '
    'and pem.endswith("-----END PRIVATE KEY-----")',
    f'password_hash = "{hashlib.sha256(b"a").hexdigest()}"',
    f'"js-tokens": "sha512-{base64.b64encode(hashlib.sha512(b"a").digest()).decode()}"',
    f'PublicKeyToken="{hashlib.sha1(b"a").hexdigest()[:16]}"',
    f"Fixed the token check in {hashlib.sha1(b'a').hexdigest()}",
    "tests/test_token.py::test_expired_token_is_refused[utf8-256]",
]


@pytest.mark.parametrize("line", ASSIGNMENTS)
def test_a_secret_is_found_however_it_is_named_and_assigned(scanner, line):
    assert scanner.redact(line.format(RANDOM)) == line.format(MARK)


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_code_is_left_alone(scanner, line):
    assert scanner.redact(f"{line}\n") == f"{line}\n"


def test_each_rule_of_ours_matches_a_made_up_secret():
    only_ours = Scanner(Rules([RULE_FILE], builtins=False, cache=False))
    lines = [secret.line for secret in SECRETS.values()] + [line.format(RANDOM) for line in ASSIGNMENTS]
    matched = {found.rule_id for line in lines for found in only_ours.scan(line)}
    assert matched == {rule["id"] for rule in yaml.safe_load(RULE_FILE.read_text())["rules"]}


def test_compiled_rules_outlive_a_scratch_home(detector, tmp_path, monkeypatch):
    monkeypatch.setenv("GAUNTLET_CACHE", str(tmp_path / "empty"))
    assert _compiled_rules().cache_status == "loaded"
