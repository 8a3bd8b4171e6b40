"""Finding secrets in changes, trees and history."""

import base64
import gzip
import hashlib
import io
import sys
import zipfile

import pytest

from gauntlet.checks.scanners.secrets import MARK, SecretScanner, redaction
from gauntlet.checks.scanners.secrets.scanner import TOO_LARGE
from gauntlet.core.config import load_settings
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store
from gauntlet.core.status import GauntletError

from support import commit, git, repository, write
from support.delivery import made_up_secrets

SECRETS = made_up_secrets()
TOKEN = SECRETS["anthropic"].value
PASSWORD = SECRETS["password"]


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", {"README.md": "A project\n"})


@pytest.fixture
def store(repo, tmp_path):
    return Store(tmp_path / "store", Checkout.find(repo))


def head(store):
    return git(store.checkout.root, "rev-parse", "HEAD")


def scan_commit(scanner, store, files):
    """Commit the files, and return the secrets that this adds."""
    old = head(store)
    return scanner.scan_change(store, old, commit(store.checkout.root, files))


def files_of(findings):
    return {finding.file for finding in findings}


def one_file_for_each(secrets):
    return {f"{kind}.py": f"import os\n{secret.line}\n" for kind, secret in secrets.items()}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_is_found_in_a_change_and_none_is_shown(scanner, store, seed):
    secrets = made_up_secrets(seed)
    files = one_file_for_each(secrets)
    found = scan_commit(scanner, store, files)
    assert files_of(found) == set(files)
    assert {finding.line for finding in found} == {2}
    assert {finding.severity for finding in found} == {"critical"}
    assert [kind for kind, secret in secrets.items() if secret.value in repr(found)] == []


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_is_found_in_history_after_its_removal(new_scanner, repo, store, seed):
    start = head(store)
    files = one_file_for_each(made_up_secrets(seed))
    commit(repo, files)
    removal = commit(repo, dict.fromkeys(files))
    assert new_scanner().scan_tree(store, removal) == []
    assert files_of(new_scanner().scan_history(store, removal, [start])) == set(files)


def test_no_form_of_file_is_a_way_out(scanner, store):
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
        "archive.dat": zipped({"inner.txt": line * 3}),
        "log.gz": gzip.compress(line.encode()),
        "list.csv": f"1,{SECRETS['shopify'].value},2",
    }
    assert files_of(scan_commit(scanner, store, files)) == set(files)


def test_a_secret_across_the_edge_of_a_window_is_found_at_its_line(scanner, store, monkeypatch):
    monkeypatch.setattr("gauntlet.checks.scanners.secrets.scanner.WINDOW_BYTES", 200_000)
    text = "filler\n" * 57_140 + f"key = {TOKEN}\n" + "filler\n" * 50_000
    (found,) = scan_commit(scanner, store, {"long.txt": text})
    assert found.line == 57_141


def test_an_archive_too_large_to_scan_blocks_until_it_is_allowed(new_scanner, store):
    archive = zipped({str(number): "" for number in range(10_001)})
    (found,) = scan_commit(new_scanner(), store, {"many.zip": archive})
    assert found.file == "many.zip"
    assert found.title == TOO_LARGE
    assert new_scanner(allow=[found.id]).scan_tree(store, head(store)) == []


def test_a_file_that_only_begins_like_an_archive_blocks_nothing(scanner, store):
    assert scan_commit(scanner, store, {"no-archive.txt": "BZh is how bzip2 begins"}) == []


def test_a_secret_in_a_files_name_is_found_and_not_shown(scanner, store):
    (found,) = scan_commit(scanner, store, {f"keys/{SECRETS['github'].value}": ""})
    assert found.file == f"keys/{MARK}"


def test_a_secret_in_a_commit_message_is_found(scanner, repo, store):
    start = head(store)
    (found,) = scanner.scan_history(store, commit(repo, {}, f"Use {TOKEN}"), [start])
    assert "message" in found.title


class TestASecretInTheBase:
    MOVED = {"a.py": None, "b.py": f"# moved\nKEY = '{TOKEN}'\n"}

    @pytest.fixture
    def base(self, repo):
        return commit(repo, {"a.py": f"KEY = '{TOKEN}'\n"})

    def test_it_is_reported(self, scanner, store, base):
        assert [finding.file for finding in scanner.scan_tree(store, base)] == ["a.py"]

    def test_it_blocks_no_change_that_moves_it(self, scanner, store, base):
        assert scan_commit(scanner, store, self.MOVED) == []

    def test_it_blocks_no_push_to_a_remote_that_has_the_base(self, scanner, repo, store, base):
        assert scanner.scan_history(store, commit(repo, self.MOVED), [base]) == []

    def test_it_blocks_a_push_to_an_empty_remote(self, scanner, repo, store, base):
        assert files_of(scanner.scan_history(store, commit(repo, self.MOVED), [])) == {"a.py", "b.py"}


def test_a_secret_that_only_a_merge_holds_is_found(scanner, repo, store):
    start = head(store)
    parents = [commit(repo, {name: "x"}) for name in "ab"]
    merge = store.commit(store.edited(parents[1], {"merged": TOKEN.encode()}), parents, "Merge")
    assert files_of(scanner.scan_history(store, merge, [start])) == {"merged"}


def test_a_secret_that_only_an_lfs_object_holds_is_found(scanner, repo, store):
    start = head(store)
    content = SECRETS["github"].line
    name = hashlib.sha256(content.encode()).hexdigest()
    write(repo, {f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": content})
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 51\n"
    assert files_of(scanner.scan_history(store, commit(repo, {"large": pointer}), [start])) == {"large"}


def test_the_user_can_allow_one_finding(new_scanner, store):
    allowed = SECRETS["alpaca"].line
    first, second = scan_commit(new_scanner(), store, {"a.py": allowed, "b.py": SECRETS["github"].line})
    allowing = new_scanner(allow=[first.id])
    assert allowing.scan_tree(store, head(store)) == [second]
    assert allowing.redact(allowed) == allowed


def test_the_users_own_key_is_found_whatever_it_looks_like(new_scanner, store, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "plain words of a key")
    (found,) = scan_commit(new_scanner(), store, {"notes.txt": "one\nplain words of a key\n".encode("utf-16")})
    assert "OPENAI_API_KEY" in found.title
    assert found.line == 2


def test_a_new_scanner_learns_the_secrets_of_the_tree_that_a_change_begins_from(scanner, repo, store):
    commit(repo, {"db.py": PASSWORD.line})
    assert scan_commit(scanner, store, {"other.py": ""}) == []
    assert scanner.redact(f"db.py has {PASSWORD.value} in it") == f"db.py has {MARK} in it"


def test_a_base_full_of_sample_keys_does_not_crowd_out_a_new_secret(scanner, store, monkeypatch):
    monkeypatch.setattr(redaction, "MAX_REMEMBERED", 5)
    scan_commit(scanner, store, {f"{seed}.txt": made_up_secrets(seed)["github"].line for seed in range(5)})
    scan_commit(scanner, store, {"db.py": PASSWORD.line})
    assert scanner.redact(f"I saw {PASSWORD.value}") == f"I saw {MARK}"


def test_a_scanner_that_cannot_run_is_an_error_and_not_a_pass(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)
    with pytest.raises(GauntletError, match="secret scanner cannot run"):
        scan_commit(SecretScanner(load_settings()), store, {"a.py": "x = 1\n"})
