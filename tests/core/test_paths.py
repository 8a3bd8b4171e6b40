"""Gauntlet's own folders are closed to other users."""

import stat

import pytest

from gauntlet.checks.cache import remember
from gauntlet.core import paths
from gauntlet.core.lessons import Lessons
from gauntlet.core.records.evidence import CommandRun
from gauntlet.core.sandbox.grants import with_grants
from gauntlet.core.settings import SandboxSettings
from gauntlet.core.text import digest

from support import write

RECORD = CommandRun(kind="test", command="true")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache of this test's own."""
    monkeypatch.setenv("GAUNTLET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_cache_that_was_open_to_others_is_closed(folder):
    write(folder, {"environments/a/b": ""})
    folder.chmod(0o755)
    assert mode_of(paths.cache_folder()) == 0o700


@pytest.mark.parametrize(("mode", "others"), [(0o1777, {}), (0o755, {"notes": ""})])
def test_in_a_shared_folder_only_gauntlets_part_is_closed(folder, mode, others):
    write(folder, {"environments/a/b": "", **others})
    folder.chmod(mode)
    remember(digest(1), RECORD)
    assert mode_of(folder) == mode
    assert mode_of(folder / "environments") == 0o700
    assert mode_of(folder / "results") == 0o700


def test_the_default_state_folder_is_private(home, monkeypatch, tmp_path):
    monkeypatch.delenv("GAUNTLET_HOME")
    with_grants(SandboxSettings(enabled=True), tmp_path, SandboxSettings(enabled=True, network=True))
    (grants,) = home.rglob("grants")
    assert list(grants.glob("*.json"))
    assert mode_of(grants.parent) == 0o700


def test_the_default_cache_folder_is_private(home, monkeypatch):
    monkeypatch.delenv("GAUNTLET_HOME")
    monkeypatch.delenv("GAUNTLET_CACHE")
    remember(digest(1), RECORD)
    (results,) = home.rglob("results")
    assert mode_of(results.parent) == 0o700


def test_lessons_are_private_in_a_shared_state_folder(home):
    write(home, {"gauntlet/README": ""})
    Lessons().add("Check the sign of a result.", "a test")
    assert mode_of(home / "gauntlet/lessons.json") == 0o600
