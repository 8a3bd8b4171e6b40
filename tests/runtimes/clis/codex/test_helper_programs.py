"""Codex's sandbox starts through a helper program where bubblewrap is older than 0.9, as on Debian 12."""

import shutil

import pytest

from gauntlet.core.status import GauntletError

import support
from support.model_server import Reply
from support.runtimes import DONE, only

pytestmark = pytest.mark.slow
OLD_BUBBLEWRAP = """\
#!/bin/sh
case " $* " in
    " --help ") {real} --help | grep -v -e --argv0 ;;
    *" --argv0 "*) echo "bwrap: Unknown option --argv0" >&2; exit 1 ;;
    *) exec {real} "$@" ;;
esac
"""


@pytest.fixture(autouse=True)
def _old_bubblewrap(user, tmp_path):
    """The machine's bubblewrap, without the option that 0.9 added."""
    support.write(tmp_path, {"bin/bwrap": OLD_BUBBLEWRAP.format(real=shutil.which("bwrap"))})
    (tmp_path / "bin/bwrap").chmod(0o755)


def test_codex_writes_with_its_home_under_the_temporary_folder(user, home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(home.parent))
    user.configure(only("codex"))

    user.call([Reply(writes={"new.py": "x = 1\n"}), DONE])

    assert "apply_patch" in user.server.asked[0].tools
    assert (user.worktree / "new.py").read_text() == "x = 1\n"


def test_a_codex_that_cannot_make_its_helpers_is_refused_before_any_call(user, home):
    support.write(home, {".codex/tmp": "A file, where it needs a folder."})
    user.configure(only("codex"))

    with pytest.raises(GauntletError, match=r"could not edit files.*\.codex/tmp a folder.*bubblewrap 0\.9"):
        user.prepare()

    assert user.server.asked == []


def test_codex_needs_no_helpers_without_a_sandbox(user, home):
    support.write(home, {".codex/tmp": "A file, where it needs a folder."})
    user.configure(only("codex"), {"sandbox": {"enabled": False}})

    user.call([Reply(writes={"new.py": "x = 1\n"}), DONE])

    assert (user.worktree / "new.py").read_text() == "x = 1\n"
