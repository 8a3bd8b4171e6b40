"""jobs.yaml is checked before anything is sent. No server runs here, and none is asked."""

import json
import sys

import pytest

from gauntlet.cli.job_arguments import checked_flags
from gauntlet.cli.main import main
from gauntlet.core.status import GauntletError
from gauntlet.fleet.jobs import MAX_JOBS, read_jobs
from gauntlet.fleet.lease import Lease, Superseded
from gauntlet.fleet.state import StateRemote

from support import git, write

JOBS = """state: git@example.com:team/state.git
budget: 20
jobs:
  - repo: dépôt
    args: [refactor, ., --requirements-file, goal.md, --budget, 2.5]
  - args: ["Build a café's menu"]
"""


def read(folder, text):
    write(folder, {"jobs.yaml": text})
    return read_jobs(folder / "jobs.yaml", checked_flags)


def test_a_batch_takes_its_files_along_and_finds_local_repositories_beside_itself(tmp_path):
    write(tmp_path, {"goal.md": "Renommer la clé."})
    manifest = read(tmp_path, JOBS)
    assert [job.repo for job in manifest.jobs] == [str(tmp_path / "dépôt"), None]
    assert manifest.files == {"goal.md": "Renommer la clé."}
    assert (manifest.budget, manifest.caps) == (20, [2.5, 100])
    assert read(tmp_path, JOBS.replace("budget: 20", "")).caps == [2.5, None]


def test_a_batch_is_known_by_its_work_and_not_by_its_budget_or_how_it_was_saved(tmp_path):
    write(tmp_path, {"goal.md": "Rename it.\n"})
    plain = read(tmp_path, JOBS).id
    write(tmp_path, {"goal.md": "\ufeffRename it.\r\n"})
    assert read(tmp_path, "\ufeff" + JOBS.replace("\n", "\r\n").replace("20", "30")).id == plain
    assert read(tmp_path, JOBS.replace("--budget, 2.5", "--budget=9")).id == plain
    assert read(tmp_path, JOBS.replace(", --budget, 2.5", "")).id == plain
    assert read(tmp_path, JOBS + "name: second night\n").id != plain
    assert read(tmp_path, JOBS + "name: 2027-01-02\n").name == "2027-01-02"
    write(tmp_path, {"goal.md": "Rename something else.\n"})
    assert read(tmp_path, JOBS).id != plain


def test_a_file_that_was_written_as_json_keeps_its_emoji(tmp_path):
    manifest = read(tmp_path, json.dumps({"state": "s", "jobs": [{"args": ["Print a 🙂"]}]}))
    assert manifest.jobs[0].args == ["Print a 🙂"]


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ("{repo: r, args: [qualty]}", "Did you mean 'quality'"),
        ("{repo: r, args: [quality, --psuh]}", "--push"),
        ("{repo: r, args: [quality, --help]}", "--help"),
        ("{repo: r, args: [worker]}", "'worker' cannot be a job"),
        ("{repo: r, args: [quality, --dry-run]}", "--dry-run"),
        ("{repo: r, args: [audit, ../other]}", "outside the repository"),
        ("{repo: r, args: [refactor, Rename it]}", "exactly one request"),
        ("{repo: r, args: [audit, --base, 0123456]}", "Put it in quotes"),
        ("{repo: r, args: [quality, --budget, .nan]}", "budget_usd"),
        ("{repo: r, args: [quality, --config, missing.json]}", "missing.json"),
        ("{repo: r, args: [Build a todo app]}", "Leave out `repo`"),
        ("{args: [quality]}", "Add `repo`"),
        ("{repo: 'https://me:word@example.com/r.git', args: [quality]}", "holds a login"),
        ("{repo: 'https://word@example.com/r.git', args: [quality]}", "holds a login"),
        ("{repo: ~no-such-user/r, args: [quality]}", "leads nowhere"),
        ("{repo: --upload-pack=x, args: [quality]}", "not a git address"),
    ],
)
def test_a_bad_job_is_named_with_its_cause(tmp_path, job, said):
    with pytest.raises(GauntletError) as raised:
        read(tmp_path, f"state: s\njobs:\n- {{repo: 'ssh://git@example.com:22/r', args: [quality]}}\n- {job}\n")
    assert str(raised.value).startswith("Job 2 in ")
    assert said in str(raised.value)
    assert "word@" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("jobs: [{args: [demo]}]", "state is missing"),
        ("state: s\njobs: []", "at least 1"),
        ("state: s\nbudget: 0\njobs: [{args: [demo]}]", "greater than 0"),
        ("state: s\njobs: [{rep: r, args: [demo]}]", "Did you mean 'repo'"),
        (f"state: s\njobs: [&j {{args: [demo]}}{', *j' * MAX_JOBS}]", "over the limit of 10,000"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_refused(tmp_path, text, said):
    with pytest.raises(GauntletError, match=said):
        read(tmp_path, text)


@pytest.mark.parametrize("args", [["submit", "jobs.yaml"], ["worker"], ["status", "batch-0123456789ab"]])
def test_without_the_extra_there_is_one_clear_message(args, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "temporalio", None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as exited:
        main([*args, "--json"])
    assert exited.value.code == 2
    assert "`fleet` extra" in json.loads(capsys.readouterr().out)["reason"]


def test_only_the_latest_turn_can_write_a_jobs_state(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")

    def lease(worker, turn):
        return Lease(StateRemote(str(tmp_path / "remote.git"), "batch-1", tmp_path / worker), 7, turn)

    first = lease("a", (100, 1))
    first.save({"journal.jsonl": b"one"})
    third = lease("c", (100, 3))
    with pytest.raises(Superseded):
        first.save({"journal.jsonl": b"stale"})
    with pytest.raises(Superseded):
        lease("b", (100, 2))  # It was frozen before it could claim the job.
    assert git(tmp_path / "remote.git", "show", "refs/gauntlet/batch-1/job-00007:journal.jsonl") == "one"
    third.save({"journal.jsonl": b"two"})
    assert git(tmp_path / "remote.git", "show", "refs/gauntlet/batch-1/job-00007:journal.jsonl") == "two"
