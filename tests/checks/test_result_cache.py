"""When a result is kept, and what outdates it."""

import asyncio
import itertools
import uuid

import pytest

from gauntlet.checks import result_cache
from gauntlet.checks.result_cache import source_digest
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store

from support import write
from support.verifier import (
    FEES,
    UNITTEST,
    Subject,
    assert_clean,
    case,
    rules,
)

PACKAGE = {
    "__init__.py": "",
    "verifier.py": "",
    "checks/__init__.py": "",
    "checks/data/node/jest.cjs": "",
    "core/__init__.py": "",
    "core/repo/__init__.py": "",
    "core/repo/tree.py": "",
}


def unique(files):
    """Add a file that keeps any earlier test's result out of the way."""
    return {**files, "unique.txt": uuid.uuid4().hex}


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
    subject = Subject(tmp_path, unique(UNITTEST))
    subject.check()
    subject.check()
    assert len(subject.progress("Running")) == 1
    write(tmp_path / "gauntlet", {"core/repo/tree.py": "changed"})
    subject.check()
    assert len(subject.progress("Running")) == 2


@pytest.mark.slow
def test_overlapping_callers_share_one_run_though_one_of_them_gives_up(tmp_path):
    subject = Subject(tmp_path, unique(UNITTEST))

    async def overlap():
        verifier = subject.verifier()
        abandoned = asyncio.create_task(verifier.check(subject.head))
        both = asyncio.gather(verifier.check(subject.head), verifier.verify(subject.head, subject.head))
        await asyncio.sleep(0.05)
        abandoned.cancel()
        return await both

    checked, verified = asyncio.run(overlap())
    assert not checked.probed
    assert checked.status == "not_reviewed", checked.reason
    assert verified.status == "clean", verified.reason
    assert len(subject.progress("Running")) == 1


@pytest.mark.slow
def test_a_later_verifier_does_not_run_a_base_that_has_passed(tmp_path):
    subject = Subject(tmp_path, unique(UNITTEST))
    subject.check()
    assert_clean(subject.change({"fees.py": FEES + "\n"}).verify(subject.base))
    assert len(subject.progress("Running")) == 2


@pytest.mark.slow
def test_a_change_to_documentation_is_not_probed_again(tmp_path):
    subject = Subject(tmp_path, unique(UNITTEST))
    commits = [subject.base, subject.change({"fees.py": FEES + "\n"}).head, subject.change({"NOTES.md": "Fees."}).head]

    async def rounds():
        verifier = subject.verifier()
        return [await verifier.verify(new, old) for old, new in itertools.pairwise(commits)]

    for verdict in asyncio.run(rounds()):
        assert_clean(verdict)
    assert len(subject.progress("Planting")) == 1


@pytest.mark.slow
def test_a_pass_is_not_kept_once_a_carried_file_changes(tmp_path):
    test = case("with open('.env') as file:\n    self.assertEqual(file.read(), 'MODE=1')")
    subject = Subject(tmp_path, {**UNITTEST, ".gitignore": ".env\n", "tests/test_env.py": test}, carry=[".env"])
    write(subject.repo, {".env": "MODE=1"})
    assert subject.check().blocks == []
    write(subject.repo, {".env": "MODE=22"})
    assert rules(subject.check()) == ["R1"]


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [True, False], ids=["a path is allowed", "no sandbox"])
def test_a_pass_that_may_rest_on_the_outside_is_not_kept(tmp_path, sandbox):
    write(tmp_path, {"outside/rate.txt": "10"})
    test = case(f"self.assertEqual(open({str(tmp_path / 'outside/rate.txt')!r}).read(), '10')")
    subject = Subject(tmp_path, {"test_a.py": test}, sandbox=sandbox, paths=[str(tmp_path / "outside")])
    assert subject.check().blocks == []
    write(tmp_path, {"outside/rate.txt": "20"})
    assert rules(subject.check()) == ["R1"]


@pytest.mark.slow
def test_a_pass_is_not_kept_once_a_program_is_gone(tmp_path, monkeypatch):
    write(tmp_path, {"bin/own-linter": "#!/bin/sh\n"})
    (tmp_path / "bin/own-linter").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    subject = Subject(tmp_path, UNITTEST, lint_command="own-linter")
    assert subject.check().blocks == []
    (tmp_path / "bin/own-linter").unlink()
    assert rules(subject.check()) == ["R5"]


@pytest.mark.slow
def test_probes_of_one_command_do_not_answer_for_another(tmp_path):
    files = {f"app/{name}": text for name, text in {**UNITTEST, "requirements.txt": ""}.items()}
    subject = Subject(tmp_path, files, test_command="python -m unittest discover -s tests || true")
    subject.verify()  # From the root, the setting is not for the inner project.
    subject.store = Store(tmp_path / "inner", Checkout.find(subject.repo / "app"))
    assert rules(subject.verify()) == ["R2"]
