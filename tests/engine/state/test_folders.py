from pathlib import Path

import pytest

from support import gauntlet
from support.loop import (
    build,
    resume,
    script,
)


def journal_of(folder):
    return next(Path(folder).glob("workspace/calc/.git/gauntlet/runs/*/journal.jsonl"))


@pytest.mark.slow
def test_a_newer_or_damaged_journal_is_refused_and_left_alone(tmp_path):
    build(tmp_path, script(), "--plan-only")
    journal = journal_of(tmp_path)
    whole = journal.read_bytes()
    for content, said in ((whole.replace(b'{"format":1}', b'{"format":2}'), "Upgrade"), (whole + b"?\n", "damaged")):
        journal.write_bytes(content)
        refused = resume(tmp_path)
        assert (refused.code, said in refused["reason"], journal.read_bytes()) == (2, True, content)


@pytest.mark.slow
def test_a_workspace_that_was_moved_to_another_user_resumes(tmp_path):
    build(tmp_path, script(), "--plan-only")
    moved = (tmp_path / "workspace/calc").rename(tmp_path / "elsewhere")
    ended = gauntlet("--resume", moved, cwd=tmp_path, env={"GAUNTLET_HOME": str(tmp_path / "other")})
    assert (ended["status"], ended["calls"], ended["path"]) == ("clean", 6, str(moved))
