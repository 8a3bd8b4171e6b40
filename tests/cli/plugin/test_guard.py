"""The guard that notices changes to the user's files."""

import pytest

from gauntlet.cli.plugin.guard import Guard

import support


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"kept.py": "new"}, ["kept.py"]),
        ({"kept.py": None}, ["kept.py"]),
        ({"dirty.py": "edited again"}, ["dirty.py"]),
        ({"new/deep/café.py": ""}, ["new/deep/café.py"]),
        ({"out.log": "", "workspace/it/a.py": "", ".claude/settings.local.json": "{}", "a/.claude/b": ""}, []),
    ],
)
def test_the_guard_sees_what_git_would_but_not_the_runs_own_folders(tmp_path, files, changed):
    checkout = support.repository(tmp_path, {"kept.py": "", "dirty.py": "", ".gitignore": "*.log\n"})
    support.write(checkout, {"dirty.py": "edited"})
    guard = Guard([checkout], [checkout / "workspace"])
    support.write(checkout, files)
    assert guard.changed() == [checkout / name for name in changed]


def test_the_guard_sees_a_commit_and_a_file_outside_git(tmp_path):
    checkout = support.repository(tmp_path / "shop", {})
    guard = Guard([tmp_path, checkout])
    support.commit(checkout, {"a.py": ""})
    support.write(tmp_path, {"stray.py": "", ".history": ""})
    assert guard.changed() == [checkout / ".git/HEAD", tmp_path / "stray.py"]
