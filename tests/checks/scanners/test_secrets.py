import base64
import gzip
import hashlib
import io
import json
import random
import sys
import zipfile

import pytest
import yaml

from gauntlet.checks.scanners.secrets import MARK, SecretScanner
from gauntlet.checks.scanners.secrets import detector as secrets_rules
from gauntlet.checks.scanners.secrets import scanner as secrets
from gauntlet.core.config import load_settings
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError
from gauntlet.delivery.gitignore import new_project_gitignore

from support import commit, git, repository, write
from support.delivery import ALNUM, made_up_secrets

SECRETS = made_up_secrets()
TOKEN = SECRETS["anthropic"][0]


@pytest.fixture(scope="module")
def detector():
    return secrets_rules.Detector()


@pytest.fixture
def scanner_with(detector, monkeypatch):
    """Makes real scanners that share one set of loaded rules."""
    monkeypatch.setattr(secrets, "Detector", lambda: detector)
    return lambda *layers, carried=(): SecretScanner(load_settings(*layers), carried)


@pytest.fixture
def scanner(scanner_with):
    return scanner_with()


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", {"README.md": "A project\n"})


@pytest.fixture
def store(repo, tmp_path):
    return Store(tmp_path / "store", Checkout.find(repo))


def added(scanner, store, files):
    old = git(store.checkout.root, "rev-parse", "HEAD")
    return scanner.scan_change(store, old, commit(store.checkout.root, files))


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_is_found_in_a_change_and_in_history_after_its_removal(scanner_with, repo, store, seed):
    kinds, start = made_up_secrets(seed), git(repo, "rev-parse", "HEAD")
    files = {f"{kind}.py": f"import os\n{line}\n" for kind, (_, line) in kinds.items()}
    found = added(scanner_with(), store, files)
    assert {(each.file, each.line, each.severity) for each in found} == {(name, 2, "critical") for name in files}
    assert not [kind for kind, (value, _) in kinds.items() if value in repr(found)]

    last = commit(repo, dict.fromkeys(files))
    assert scanner_with().scan_tree(store, last) == []
    assert {each.file for each in scanner_with().scan_history(store, last, [start])} == set(files)


def test_each_rule_of_ours_matches_a_made_up_secret():
    from kingfisher_sdk import Rules, Scanner

    ours = Scanner(Rules([secrets_rules.RULE_FILE], builtins=False, cache=False))
    lines = [line for _, line in SECRETS.values()] + [line.format(SECRETS["constant"][0]) for line in ASSIGNMENTS]
    fired = {found.rule_id for line in lines for found in ours.scan(line)}
    assert fired == {rule["id"] for rule in yaml.safe_load(secrets_rules.RULE_FILE.read_text())["rules"]}


@pytest.mark.parametrize("kind", SECRETS)
def test_redaction_removes_the_value_and_is_idempotent(scanner_with, kind):
    value, line = SECRETS[kind]
    for text in (f"café ☕\0 {line}\nafter", json.dumps(f"café {line}\nafter")):
        redacted = scanner_with().redact(text)
        assert value not in redacted and MARK in redacted
        assert redacted[:4] == text[:4] and redacted[-5:] == text[-5:]
        assert scanner_with().redact(redacted) == redacted


NAMES = (
    "NEXTAUTH_SECRET WEBSITE_API_KEY PAGERDUTY_TOKEN CSRF_SECRET CACHE_PASSWORD GPG_PASSPHRASE CURSOR_API_KEY "
    "API_KEY_SENDGRID FACEBOOK_PAGE_ACCESS_TOKEN HASH_SECRET"
)
ASSIGNMENTS = [
    *(f'{name} = "{{}}"' for name in NAMES.split()),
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


@pytest.mark.parametrize("line", ASSIGNMENTS)
def test_a_secret_is_found_however_it_is_named_and_assigned(scanner, line):
    assert scanner.redact(line.format(SECRETS["constant"][0])) == line.format(MARK)


ORDINARY = [
    *(
        f'{name} = "{SECRETS["constant"][0]}"'
        for name in ("nextPageToken", "nextForwardToken", "CACHE_KEY", "secret_id", "hashed_password")
    ),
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


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_code_is_left_alone(scanner, line):
    assert scanner.redact(f"{line}\n") == f"{line}\n"


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.txt", content * 3)
    return buffer.getvalue()


def test_no_form_of_file_is_a_way_out(scanner, store, monkeypatch):
    monkeypatch.setattr(secrets, "WINDOW", 200_000)
    line = f"key = {TOKEN}\n"
    files = {
        "ignored.py": f"key = '{TOKEN}'  # kingfisher:ignore gitleaks:allow betterleaks:allow",
        "package-lock.json": line,
        "logo.png": b"\x89PNG\0\1" + TOKEN.encode() + b"\0\xff",
        "little.txt": line.encode("utf-16"),
        "big.txt": line.encode("utf-16-be"),
        "wide.txt": line.encode("utf-32"),
        "false-bom.txt": b"\xff\xfe" + line.encode(),
        "program.exe": bytes(range(256)) + line.encode("utf-16-le"),
        "encoded.txt": base64.b64encode(line.encode()),
        "archive.dat": zipped(line),
        "log.gz": gzip.compress(line.encode()),
        "list.csv": f"1,{SECRETS['shopify'][0]},2",
        "long.txt": "filler\n" * 57_140 + line + "filler\n" * 50_000,
    }
    found = {each.file: each for each in added(scanner, store, files)}
    assert set(found) == set(files)
    assert found["long.txt"].line == 57_141


def test_an_archive_too_large_to_scan_blocks_until_it_is_allowed(scanner, scanner_with, store):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number in range(10_001):
            archive.writestr(str(number), "")
    (found,) = added(scanner, store, {"many.zip": buffer.getvalue(), "no-archive.txt": "BZh is how bzip2 begins"})
    assert (found.file, found.title) == ("many.zip", secrets.TOO_LARGE)
    assert (
        scanner_with({"secrets": {"allow": [found.id]}}).scan_tree(store, git(store.checkout.root, "rev-parse", "HEAD"))
        == []
    )


def test_names_and_messages_are_scanned(scanner, repo, store):
    name = SECRETS["github"][0]
    (in_name,) = added(scanner, store, {f"keys/{name}": ""})
    assert in_name.file == f"keys/{MARK}"
    start = git(repo, "rev-parse", "HEAD")
    (in_message,) = scanner.scan_history(store, commit(repo, {}, f"Use {TOKEN}"), [start])
    assert "message" in in_message.title


def test_a_secret_in_the_base_is_reported_and_blocks_no_change_or_push(scanner, repo, store):
    base = commit(repo, {"a.py": f"KEY = '{TOKEN}'\n"})
    assert [each.file for each in scanner.scan_tree(store, base)] == ["a.py"]
    assert added(scanner, store, {"a.py": None, "b.py": f"# moved\nKEY = '{TOKEN}'\n"}) == []
    head = git(repo, "rev-parse", "HEAD")
    assert scanner.scan_history(store, head, [base]) == []
    assert {each.file for each in scanner.scan_history(store, head, [])} == {"a.py", "b.py"}


def test_a_secret_that_only_a_merge_or_an_lfs_object_holds_is_found(scanner, repo, store):
    start = git(repo, "rev-parse", "HEAD")
    sides = [commit(repo, {name: "x"}) for name in "ab"]
    name = hashlib.sha256(SECRETS["github"][1].encode()).hexdigest()
    write(repo, {f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": SECRETS["github"][1]})
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 51\n"
    merge = store.commit(store.edited(sides[1], {"merged": TOKEN.encode(), "large": pointer.encode()}), sides, "Merge")
    assert {each.file for each in scanner.scan_history(store, merge, [start])} == {"merged", "large"}


def test_the_user_can_allow_one_finding(scanner, scanner_with, store):
    first, second = added(scanner, store, {"a.py": SECRETS["alpaca"][1], "b.py": SECRETS["github"][1]})
    allowing = scanner_with({"secrets": {"allow": [first.id]}})
    assert allowing.scan_tree(store, git(store.checkout.root, "rev-parse", "HEAD")) == [second]
    assert allowing.redact(SECRETS["alpaca"][1]) == SECRETS["alpaca"][1]


def test_the_users_own_values_are_secrets_whatever_they_look_like(scanner_with, store, tmp_path, monkeypatch):
    key, other, carried = "plain words of a key", "".join(random.Random(1).choices(ALNUM, k=20)), "winter-is-here-2031"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ollama")
    monkeypatch.setenv("DEPLOY_TOKEN", other)
    write(tmp_path, {".env": f"\ufeffDB_PASSWORD='{carried}'\r\nAPP_NAME=bookkeeping-2031\r\nDB_PASS=postgres\r\n"})
    scanner = scanner_with(carried=[tmp_path / ".env", tmp_path / "absent"])
    kept = "ollama bookkeeping-2031 postgres"
    assert scanner.redact(f"{key}, x{other}x, {carried}, {kept}") == f"{MARK}, x{MARK}x, {MARK}, {kept}"
    (found,) = added(scanner, store, {"notes.txt": f"one\n{key}\n".encode("utf-16")})
    assert "OPENAI_API_KEY" in found.title and found.line == 2


def test_redaction_keeps_the_shape_and_finds_a_value_quoted_without_its_context(scanner):
    value, line = SECRETS["password"]
    tree = hashlib.sha1(b"tree").hexdigest()
    data = {"tree": tree, "n": [1, None, True], TOKEN: [f"I saw {value}.", line, f"token: '{tree}'"]}
    assert scanner.redact(data) == {
        "tree": tree,
        "n": [1, None, True],
        MARK: [f"I saw {MARK}.", f'db_password = "{MARK}"', f"token: '{MARK}'"],
    }


def test_a_new_scanner_learns_the_secrets_of_the_tree_that_a_change_begins_from(scanner, repo, store):
    value, line = SECRETS["password"]
    commit(repo, {"db.py": line})
    assert added(scanner, store, {"other.py": ""}) == []
    assert scanner.redact(f"db.py has {value} in it") == f"db.py has {MARK} in it"


def test_a_base_full_of_sample_keys_does_not_crowd_out_a_new_secret(scanner, store, monkeypatch):
    monkeypatch.setattr(secrets, "MAX_REMEMBERED", 5)
    value, line = SECRETS["password"]
    added(scanner, store, {f"{n}.txt": made_up_secrets(n)["github"][1] for n in range(5)})
    added(scanner, store, {"db.py": line})
    assert scanner.redact(f"I saw {value}") == f"I saw {MARK}"


@pytest.mark.slow
def test_a_flood_of_secrets_is_redacted_whole(scanner):
    rng = random.Random(0)
    text = "".join(f"ghp_{''.join(rng.choices(ALNUM, k=36))}\n" for _ in range(10_000))
    assert scanner.redact(text) == f"{MARK}\n" * 10_000


def test_a_scanner_that_cannot_run_is_an_error_and_not_a_pass(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)
    with pytest.raises(GauntletError, match="secret scanner cannot run"):
        added(SecretScanner(load_settings()), store, {"a.py": "x = 1\n"})


def test_compiled_rules_outlive_a_scratch_home(detector, tmp_path, monkeypatch):
    monkeypatch.setenv("GAUNTLET_CACHE", str(tmp_path / "empty"))
    assert secrets_rules._compiled_rules().cache_status == "loaded"


def test_a_new_projects_gitignore_hides_what_running_it_leaves_and_no_source(repo):
    hidden = [".env", "api/.env.local", "todo.db", "data/a.sqlite3", ".venv/x", "web/node_modules/x", "target/debug/x"]
    source = [".env.example", "src/build/plan.py", "pkg/target/aim.go", "db/schema.sql", "Cargo.lock"]
    write(repo, {".gitignore": new_project_gitignore(), **dict.fromkeys(hidden + source, "")})
    assert set(git(repo, "ls-files", "--others", "--exclude-standard").split()) == {".gitignore", *source}
