"""Only the latest turn at a job can save its state, and a save outlasts an outage. No server is needed."""

import time

import pytest

from gauntlet.core.status import GauntletError
from gauntlet.fleet.lease import Lease, Superseded
from gauntlet.fleet.state import StateRemote

from support import git


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    return tmp_path / "remote.git"


def claim(remote, attempt):
    """Claim job 7 as a worker of its own."""
    folder = remote.with_name(f"worker-{attempt}")
    return Lease(StateRemote(str(remote), "batch-1", folder), 7, (100, attempt))


def saved_journal(remote):
    return git(remote, "show", "refs/gauntlet/batch-1/job-00007:journal.jsonl")


def test_a_turn_that_was_taken_over_cannot_save(remote):
    first = claim(remote, attempt=1)
    first.save({"journal.jsonl": b"one"})
    claim(remote, attempt=3)
    with pytest.raises(Superseded):
        first.save({"journal.jsonl": b"stale"})
    assert saved_journal(remote) == "one"


def test_a_turn_that_was_frozen_before_its_claim_cannot_take_the_job_back(remote):
    claim(remote, attempt=1).save({"journal.jsonl": b"one"})
    third = claim(remote, attempt=3)
    with pytest.raises(Superseded):
        claim(remote, attempt=2)
    third.save({"journal.jsonl": b"two"})
    assert saved_journal(remote) == "two"


def test_a_save_waits_out_an_outage(remote, monkeypatch, capsys):
    lease = claim(remote, attempt=1)
    away = remote.rename(remote.with_name("away"))

    def sleep(seconds):
        if seconds == 2:
            away.rename(remote)

    monkeypatch.setattr(time, "sleep", sleep)
    lease.save({"journal.jsonl": b"paid for"})

    assert saved_journal(remote) == "paid for"
    said = capsys.readouterr().out
    assert said.startswith("State remote: ")
    assert said.endswith("Trying again in 2 s.\n")


def test_a_save_gives_up_after_four_minutes(remote, monkeypatch):
    lease = claim(remote, attempt=1)
    remote.rename(remote.with_name("away"))
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)

    with pytest.raises(GauntletError, match="State remote"):
        lease.save({"journal.jsonl": b"lost"})

    # The subprocess module also sleeps, for moments, while it waits for git.
    assert [wait for wait in waits if wait >= 1] == [1, 2, 4, 8, 15, 30, 60, 60, 60]
