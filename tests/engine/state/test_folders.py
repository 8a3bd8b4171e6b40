"""A run is found and read from its folder in the repository."""

import pytest

from gauntlet import api

from support import gauntlet
from support.live_build import journal_of
from support.loop import (
    resume,
    saved,
    script,
)

pytestmark = pytest.mark.slow


def from_a_newer_release(journal):
    return journal.replace(b'{"format":1}', b'{"format":2}')


def damaged(journal):
    return journal + b"?\n"


def plan_a_build(folder):
    planning = api.Options(replay=saved(folder, script()), plan_only=True)
    api.build("Double numbers.", "calc", parent=folder / "workspace", options=planning)


@pytest.mark.parametrize(("change", "message"), [(from_a_newer_release, "Upgrade"), (damaged, "damaged")])
def test_a_journal_that_cannot_be_read_is_refused_and_left_alone(tmp_path, change, message):
    plan_a_build(tmp_path)
    journal = journal_of(tmp_path)
    content = change(journal.read_bytes())
    journal.write_bytes(content)

    refused = resume(tmp_path)

    assert refused.code == 2, refused["reason"]
    assert message in refused["reason"]
    assert journal.read_bytes() == content


def test_a_workspace_that_was_moved_to_another_user_resumes(tmp_path):
    plan_a_build(tmp_path)
    moved = (tmp_path / "workspace/calc").rename(tmp_path / "elsewhere")

    ended = gauntlet("--resume", moved, cwd=tmp_path, env={"GAUNTLET_HOME": str(tmp_path / "other")})

    assert ended["status"] == "clean", ended["reason"]
    assert ended["calls"] == 6
    assert ended["path"] == str(moved)
