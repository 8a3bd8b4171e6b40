"""When a result is kept for later commands, and what outdates it."""

import uuid

import pytest

from gauntlet.checks import result_cache
from gauntlet.checks.result_cache import source_digest

from support import write
from support.verifier import UNITTEST, Subject

PACKAGE = {
    "__init__.py": "",
    "verifier.py": "",
    "checks/__init__.py": "",
    "checks/data/node/jest.cjs": "",
    "core/__init__.py": "",
    "core/repo/__init__.py": "",
    "core/repo/tree.py": "",
}


@pytest.mark.parametrize("path", ["verifier.py", "core/repo/tree.py", "checks/data/node/jest.cjs"])
def test_the_source_digest_follows_any_of_gauntlets_code(tmp_path, path):
    write(tmp_path, PACKAGE)
    before = source_digest(tmp_path)
    write(tmp_path, {path: "changed"})
    assert source_digest(tmp_path) != before


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_a.py": "", "tests/support/__init__.py": ""},
        {".venv/lib/rich/__init__.py": ""},
        {".tools/node_modules/a/index.cjs": ""},
        {"workspace/shop/__init__.py": ""},
        {"workspace/__init__.py": "", "workspace/.git/HEAD": ""},
    ],
    ids=["tests", "a venv", "tools", "a workspace", "a workspace that is a package"],
)
def test_the_source_digest_ignores_what_else_lies_in_a_checkout(tmp_path, files):
    write(tmp_path, PACKAGE)
    before = source_digest(tmp_path)
    write(tmp_path, files)
    assert source_digest(tmp_path) == before


@pytest.mark.slow
def test_a_pass_is_kept_only_until_gauntlets_code_changes(tmp_path, monkeypatch):
    write(tmp_path / "gauntlet", PACKAGE)
    monkeypatch.setattr(result_cache, "SHIPPED", tmp_path / "gauntlet")
    subject = Subject(tmp_path, {**UNITTEST, "unique.txt": uuid.uuid4().hex})
    subject.check()
    subject.check()
    assert len(subject.progress("Running")) == 1
    write(tmp_path / "gauntlet", {"core/repo/tree.py": "changed"})
    subject.check()
    assert len(subject.progress("Running")) == 2
