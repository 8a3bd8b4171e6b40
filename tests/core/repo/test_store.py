import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.scratch import scratch_folder
from gauntlet.core.repo.snapshots import snapshot as take_snapshot
from gauntlet.core.repo.staging import MAX_FILE_BYTES, stage
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.worktrees import Worktrees
from gauntlet.core.status import GauntletError

from support import commit, git, repository, snapshot, write


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "my prøject", {"a.txt": "1\n2\n3\n4\n5\n", ".gitignore": ".env\ndata/\n"})


def store_for(folder):
    return Store(folder.parent / "store.git", Checkout.find(folder))


def within(pool, commit, action, **options):
    async def visit():
        async with pool.open(commit, **options) as worktree:
            return action(worktree)

    return asyncio.run(visit())


def test_a_snapshot_holds_the_files_as_they_stand_and_writes_nothing(repo):
    git(repo, "update-index", "--assume-unchanged", "a.txt")
    write(repo, {"a.txt": "hidden edit\n", "né w.txt": "new\n", ".env": "x", "__pycache__/a.pyc": "x"})
    before, objects = snapshot(repo), git(repo, "count-objects")
    store = store_for(repo)
    taken = take_snapshot(store).commit
    assert sorted(store.entries(taken)) == [".gitignore", "a.txt", "né w.txt"]
    assert store.read(taken, "a.txt") == b"hidden edit\n"
    assert (snapshot(repo), git(repo, "count-objects")) == (before, objects)


def test_a_commit_outlives_a_prune_of_content_that_the_user_happened_to_have(repo):
    head = git(repo, "rev-parse", "HEAD")
    commit(repo, {"b.txt": "tried once\n"})
    git(repo, "reset", "--hard", head)
    store = store_for(repo)
    again = store.commit(store.edited(head, {"b.txt": b"tried once\n"}), [head], "Again")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")
    store.export(again, since=head)
    assert git(repo, "show", f"{again}:b.txt") == "tried once"


def test_a_folder_outside_git_can_be_snapshotted(tmp_path):
    write(tmp_path / "plain", {"a.py": "x = 1\n"})
    store = store_for(tmp_path / "plain")
    assert list(store.entries(take_snapshot(store).commit)) == ["a.py"]


def test_a_reused_worktree_keeps_nothing_of_its_last_user(repo, tmp_path):
    pool, head = Worktrees(store_for(repo), tmp_path / "work"), git(repo, "rev-parse", "HEAD")

    def mess(worktree):
        write(worktree.path, {"a.txt": "1\n2\n3\n4\n6\n", "junk": "", ".env": "", ".git/hooks/pre-commit": ""})
        return worktree.path

    path = within(pool, head, mess)
    assert within(pool, head, lambda worktree: worktree.path) == path
    assert git(path, "status", "--porcelain", "--ignored") == ""
    assert (path / "a.txt").read_text() == "1\n2\n3\n4\n5\n"
    assert not (path / ".git/hooks").exists()


def test_a_file_that_is_unfit_to_add_is_not_lost_when_it_is_moved(repo, tmp_path):
    files = {"program": b"\x7fELF", "big": bytes(MAX_FILE_BYTES + 1)}
    head, store = commit(repo, files), store_for(repo)

    def move(worktree):
        write(worktree.path, dict.fromkeys(files) | {f"data-{name}": content for name, content in files.items()})
        write(worktree.path, {"built": b"\x7fELF anew"})
        return stage(worktree).tree

    tree = within(Worktrees(store, tmp_path / "work"), head, move)
    assert sorted(store.entries(tree)) == [".gitignore", "a.txt", "data-big", "data-program"]


def test_nothing_that_an_agent_puts_in_git_runs_or_hides_its_edits(repo, tmp_path):
    store, marker = store_for(repo), tmp_path / "ran"

    def meddle(worktree):
        write(worktree.path, {"b.txt": "b\n", ".gitattributes": "* filter=x\n", "big": bytes(MAX_FILE_BYTES + 1)})
        shutil.copy(sys.executable, worktree.path / "program")
        repository(worktree.path / "inner", {"c.txt": "c\n"})
        git(worktree.path, "add", "b.txt")
        git(worktree.path, "commit", "-m", "Mine")
        for folder in (worktree.path, worktree.path / "inner"):
            git(folder, "config", "filter.x.clean", f"touch {marker}")
            git(folder, "config", "core.fsmonitor", f"touch {marker}")
        staged = stage(worktree)
        return staged.tree, staged.left_out

    tree, left_out = within(Worktrees(store, tmp_path / "work"), git(repo, "rev-parse", "HEAD"), meddle)
    assert sorted(store.entries(tree)) == [".gitignore", "a.txt", "b.txt", "inner/c.txt"]
    assert left_out == {
        ".gitattributes": "changes which git filter or encoding a file is stored through",
        "big": "is over 20 MB",
        "program": "is compiled code",
    }
    assert not marker.exists()
    assert git(repo, "rev-list", "--count", "--all") == "1"


def test_only_test_worktrees_get_carried_paths_and_only_as_copies(repo, tmp_path):
    write(repo, {".env": "A=1", "data/x": "x"})
    pool, head = Worktrees(store_for(repo), tmp_path / "work", [".env", "data"]), git(repo, "rev-parse", "HEAD")

    def spoil(worktree):
        seen = [(worktree.path / name).read_text() for name in (".env", "data/x")]
        write(worktree.path, {".env": "spoiled", "data/x": "spoiled"})
        return seen

    assert within(pool, head, spoil, for_tests=True) == within(pool, head, spoil, for_tests=True) == ["A=1", "x"]
    assert not within(pool, head, lambda worktree: (worktree.path / ".env").exists())


@pytest.mark.parametrize("name", ["../elsewhere", "/etc", "missing", "a.txt", "."])
def test_carrying_anything_but_an_ignored_path_of_the_project_is_refused(repo, tmp_path, name):
    with pytest.raises(GauntletError, match="Cannot carry"):
        Worktrees(store_for(repo), tmp_path / "work", [name])


def test_worktrees_have_submodules_lfs_content_and_tags(repo, tmp_path):
    library = repository(tmp_path / "library", {"lib.py": "VALUE = 1\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor")
    git(repo, "lfs", "install", "--local")
    git(repo, "lfs", "track", "*.bin")
    head = commit(repo, {"model.bin": "weights"})
    git(repo, "tag", "--annotate", "--message", "One", "v1.0")
    store = store_for(repo)
    pool = Worktrees(store, tmp_path / "work")

    def look(worktree):
        files = [(worktree.path / name).read_text() for name in ("vendor/lib.py", "model.bin")]
        return *files, git(worktree.path, "describe")

    assert within(pool, head, look, for_tests=True) == ("VALUE = 1\n", "weights", "v1.0")
    assert within(pool, head, lambda worktree: stage(worktree).tree) == store.tree_of(head)


def test_a_change_is_applied_to_another_tree_or_its_conflicts_are_named(repo):
    store, head = store_for(repo), git(repo, "rev-parse", "HEAD")
    first, last, rival = (
        store.commit(store.edited(head, {"a.txt": text}), [head], "Edit")
        for text in (b"one\n2\n3\n4\n5\n", b"1\n2\n3\n4\nfive\n", b"uno\n2\n3\n4\n5\n")
    )
    merge = store.apply(head, last, first)
    assert (store.read(merge.tree, "a.txt"), merge.conflicts) == (b"one\n2\n3\n4\nfive\n", [])
    assert store.apply(head, rival, first).conflicts == ["a.txt"]


def test_a_dead_commands_scratch_folder_is_cleared_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as live:
        dead = Path(shutil.copytree(live, f"{live}0"))
        with scratch_folder():
            assert live.exists()
            assert not dead.exists()
    assert list(tmp_path.iterdir()) == []


def test_bytecode_stays_between_test_runs_only_while_its_source_is_untouched(repo, tmp_path):
    head = commit(repo, {"kept.py": "A = 1\n", "probed.py": "B = 1\n", "old/gone.py": ""})
    later, pool = commit(repo, {"old/gone.py": None}), Worktrees(store_for(repo), tmp_path / "work")

    def probe(worktree):
        write(worktree.path, {"probed.py": "B = 2\n", "__pycache__/junk.txt": ""})
        subprocess.run([sys.executable, "-m", "compileall", "-q", "."], cwd=worktree.path, check=True)

    def leftovers(worktree):
        return [path.name.partition(".")[0] for path in worktree.path.glob("[!.]*/*")]

    within(pool, head, probe, for_tests=True)
    assert within(pool, later, leftovers, for_tests=True) == ["kept"]
    assert within(pool, later, leftovers) == []
