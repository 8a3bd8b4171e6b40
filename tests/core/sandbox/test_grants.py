"""What the user allows is remembered for that repository alone, and going without a sandbox takes a yes."""

import pytest

from gauntlet.core import paths
from gauntlet.core.sandbox.grants import forget_grants, require_sandbox_or_consent, with_grants
from gauntlet.core.settings import SandboxSettings
from gauntlet.core.status import GauntletError

from support import write
from support.platforms import program

ON = SandboxSettings(enabled=True)


def allow(**what):
    return SandboxSettings(enabled=True, **what)


def test_grants_add_up_for_one_repository_from_any_folder(tmp_path, monkeypatch):
    write(tmp_path, {"data/file": "", "one/file": "", "two/file": ""})
    monkeypatch.chdir(tmp_path)
    with_grants(ON, tmp_path / "one", allow(ports=[5432], paths=["data"]))
    monkeypatch.chdir(tmp_path / "two")
    with_grants(ON, tmp_path / "two/../one", allow(variables=["URL"], network=True))
    expected = allow(ports=[80, 5432], paths=[str(tmp_path / "data")], variables=["URL"], network=True)
    assert with_grants(allow(ports=[80]), tmp_path / "one", None) == expected


def test_what_the_settings_allow_is_not_remembered(tmp_path):
    with_grants(ON, tmp_path, allow(ports=[5432]))
    with_grants(allow(ports=[80]), tmp_path, None)
    assert with_grants(ON, tmp_path, None).ports == [5432]


def test_a_grant_does_not_reach_another_repository(tmp_path):
    with_grants(ON, tmp_path / "one", allow(ports=[5432]))
    assert with_grants(ON, tmp_path / "two", None) == ON


def test_grants_can_be_forgotten(tmp_path):
    with_grants(ON, tmp_path, allow(ports=[5432]))
    forget_grants(tmp_path)
    assert with_grants(ON, tmp_path, None) == ON


def test_turning_the_sandbox_off_is_never_remembered(tmp_path):
    off = SandboxSettings(enabled=False, ports=[5432])
    assert not with_grants(off, tmp_path, off).enabled
    assert with_grants(ON, tmp_path, None).enabled


def test_a_mistyped_path_is_refused_and_not_remembered(tmp_path):
    with pytest.raises(GauntletError, match="no such file or folder"):
        with_grants(ON, tmp_path, allow(paths=[str(tmp_path / "typo")], ports=[5432]))
    assert with_grants(ON, tmp_path, None) == ON


def test_a_value_given_for_a_variables_name_is_neither_shown_nor_remembered(tmp_path):
    with pytest.raises(GauntletError, match="only a name") as refused:
        with_grants(ON, tmp_path, allow(variables=["URL=postgres://decoy"]))
    assert "decoy" not in str(refused.value)
    assert with_grants(ON, tmp_path, None) == ON


def test_damaged_grants_are_named(tmp_path):
    with_grants(ON, tmp_path, allow(ports=[5432]))
    (file,) = (paths.state_folder() / "grants").iterdir()
    file.write_text("{")
    with pytest.raises(GauntletError, match=file.name):
        with_grants(ON, tmp_path, None)


@pytest.fixture
def no_bubblewrap(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


def test_nothing_is_asked_where_the_sandbox_works():
    assert require_sandbox_or_consent(ON, ask=pytest.fail) == ON


def test_nothing_is_asked_where_the_sandbox_is_turned_off(no_bubblewrap):
    assert not require_sandbox_or_consent(SandboxSettings(enabled=False), ask=pytest.fail).enabled


@pytest.mark.parametrize("ask", [None, lambda question: False], ids=["nobody to ask", "no"])
def test_without_a_sandbox_or_a_yes_the_run_is_refused(no_bubblewrap, ask):
    for _ in range(2):  # A refusal must not be remembered as a yes.
        with pytest.raises(GauntletError, match=r"apt install bubblewrap.*--no-sandbox"):
            require_sandbox_or_consent(ON, ask)


def test_a_yes_goes_on_without_a_sandbox_and_is_not_asked_for_again(no_bubblewrap):
    assert not require_sandbox_or_consent(ON, ask=lambda question: True).enabled
    assert not require_sandbox_or_consent(ON, ask=pytest.fail).enabled
    assert not require_sandbox_or_consent(ON, ask=None).enabled


def test_a_yes_does_not_turn_off_a_sandbox_that_works_later(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert not require_sandbox_or_consent(ON, ask=lambda question: True).enabled
    assert require_sandbox_or_consent(ON, ask=pytest.fail) == ON


def test_a_sandbox_that_does_not_start_says_why(tmp_path, monkeypatch):
    program(tmp_path / "bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GauntletError, match=r"uid map: Permission denied.*user namespaces"):
        require_sandbox_or_consent(ON, None)
