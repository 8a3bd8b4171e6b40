"""The cache stays within its limit, keeps what is in use, and holds no secret."""

import contextlib
import os
import subprocess
import sys

import pytest

from gauntlet.checks.cache import recall, remember
from gauntlet.core import cache, paths
from gauntlet.core.records.evidence import CommandRun
from gauntlet.core.text import digest

from support import gauntlet, repository, write
from support.verifier import PYTEST, UNITTEST, Subject, case

MB = 1_000_000
SECRET = "Zq8xP2mV7k" + "Lw9RtY4bNc"
RECORD = CommandRun(kind="test", command="true")
HOLDER = """
import sys
from gauntlet.core import cache
cache.use(sys.argv[1])
print("holding", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache of this test's own."""
    monkeypatch.setenv("GAUNTLET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def add_entry(parent, label):
    """Add an entry of one megabyte, as a run that is now over would have. Returns its name."""
    name = f"{parent}{digest(label)}"
    with cache.session(1000):
        write(cache.use(name, writing=True), {"file": os.urandom(MB)})
    return name


@contextlib.contextmanager
def another_run_using(name):
    command = [sys.executable, "-c", HOLDER, name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"holding\n"
        yield run


def files_holding(text, folder):
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


@pytest.mark.parametrize("parent", ["environments/python-", "analyzers/", "builds/"])
def test_the_least_recently_used_entry_goes_first(folder, parent):
    first, second, third = (add_entry(parent, label) for label in "abc")
    for age, name in enumerate((third, second, first), 1):
        os.utime(folder / "usage" / name.replace("/", "-"), (0, 1000 - age))
    with cache.session(1000):
        cache.use(first)
    cache.trim(int(2.5 * MB))
    assert (folder / first).exists()
    assert not (folder / second).exists()
    assert (folder / third).exists()


def test_an_evicted_entry_leaves_nothing_behind(folder):
    name = add_entry("environments/node-", "a")
    write(folder, {f"{name}.ready": "22", f"{name}.lock": ""})
    cache.trim(1)
    assert [path for path in folder.rglob("*") if path.is_file()] == []


def test_an_entry_that_another_run_is_using_stays_until_that_run_dies(folder):
    name = add_entry("environments/go-", "a")
    with another_run_using(name) as run:
        cache.trim(1)
        assert (folder / name / "file").exists()
        run.kill()
    cache.trim(1)
    assert not (folder / name).exists()


def test_the_end_of_one_run_evicts_nothing_from_another_in_the_same_process(folder):
    name = add_entry("builds/", "a")
    with cache.session(1):
        cache.use(name)
        with cache.session(1):
            pass
        assert (folder / name).exists()
    assert not (folder / name).exists()


def test_an_entry_is_measured_again_after_it_grows(folder):
    name = add_entry("builds/", "a")
    with cache.session(2):
        write(cache.use(name, writing=True), {"more": os.urandom(2 * MB)})
    assert not (folder / name).exists()


def test_interpreters_outlast_the_environments_that_link_to_them(folder):
    write(folder, {"uv/python/bin": os.urandom(MB)})
    os.utime(folder / "uv/python", (0, 0))
    name = add_entry("environments/python-", "a")
    cache.trim(int(1.5 * MB))
    assert (folder / "uv/python").exists()
    assert not (folder / name).exists()


def test_the_number_of_results_is_bounded_and_a_recall_counts_as_a_use(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_RESULTS", 2)
    for number in range(3):
        remember(digest(number), RECORD)
        os.utime(folder / cache.RESULTS / f"{digest(number)}.json", (0, number))
    recall(digest(0), CommandRun)
    cache.trim(MB)
    assert recall(digest(0), CommandRun) == RECORD
    assert recall(digest(1), CommandRun) is None
    assert recall(digest(2), CommandRun) == RECORD


def test_files_that_are_not_gauntlets_are_never_deleted(folder):
    others = dict.fromkeys(["notes", "results/2024.json", "builds/app/main.o", "uv/wheels/a", "environments/a/b"], "x")
    write(folder, others)
    with cache.session(1):
        cache.trim(0)
    assert [name for name in others if not (folder / name).exists()] == []


def test_results_that_were_stored_unredacted_are_deleted(folder):
    write(folder, {f"results/{digest(1)}.json": SECRET, f"results/.{digest(2)}.json.{digest(3)}": SECRET})
    with cache.session(1000):
        assert files_holding(SECRET, folder) == []


@pytest.mark.slow
def test_a_secret_that_a_test_prints_is_redacted_in_the_cache(folder, tmp_path):
    printing = {"tests/test_env.py": case("print('settings:', open('.env').read())"), ".gitignore": ".env\n"}
    repo = repository(tmp_path / "repo", UNITTEST | printing)
    write(repo, {".env": f"DB_PASSWORD={SECRET}\n"})
    ended = gauntlet("verify", ".", "--carry", ".env", cwd=repo)
    assert ended["status"] == "clean", ended["reason"]
    assert files_holding(SECRET, folder) == []
    assert files_holding("DB_PASSWORD=[REDACTED]", folder)


@pytest.mark.slow
def test_a_secret_in_a_tests_id_does_not_make_the_test_look_lost(tmp_path):
    test = "import pytest\n@pytest.mark.parametrize('line', open('.env').read().split())\ndef test_it(line): pass\n"
    subject = Subject(tmp_path, PYTEST | {"tests/test_env.py": test, ".gitignore": ".env\n"})
    write(subject.repo, {".env": f"DB_PASSWORD={SECRET}\n"})
    first = gauntlet("verify", ".", "--carry", ".env", cwd=subject.repo)
    assert first["status"] == "clean", first["reason"]
    subject.change({"README.md": "Fees."})
    ended = gauntlet("verify", ".", "--carry", ".env", "--base", subject.base, cwd=subject.repo)
    assert ended["status"] == "clean", ended["reason"]
    assert files_holding(SECRET, paths.cache_folder() / "results") == []


@pytest.mark.slow
def test_a_run_trims_the_cache_to_the_setting_and_the_next_run_installs_again(folder, tmp_path):
    repo = repository(tmp_path / "repo", PYTEST)
    write(tmp_path, {"small.json": '{"cache_mb": 1}'})
    for _ in range(2):
        ended = gauntlet("verify", ".", "--config", tmp_path / "small.json", cwd=repo)
        assert ended["status"] == "clean", ended["reason"]
        assert sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file()) <= MB
        write(repo, {"README.md": "Fees."})
