"""Turning a run's calls into a replay script."""

import pytest

from gauntlet.core.records.calls import Call
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Entry, Store
from gauntlet.delivery.replay_export import NOT_TEXT, replay_script

from support import repository
from support.delivery import full_receipt


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store", Checkout.find(repository(tmp_path / "repo", {"old": "x"})))


@pytest.fixture
def start(store):
    return store.checkout.resolve("HEAD")


def edited(store, parent, files):
    return store.commit(store.edited(parent, files), [parent], "Edit")


def call(attempt=1, redo=0, **values):
    step = {"role": "coder", "label": "T1", "attempt": attempt, "redo": redo}
    return Call(step=step, route=full_receipt().calls[0].route, started=0, seconds=1, **values)


def export(store, *calls):
    return replay_script(list(calls), store, lambda text, path: text)


def test_only_the_last_redo_of_a_step_is_kept(store, start):
    clashed = call(answer="Clashed", before=start, after=edited(store, start, {"a": b"1"}))
    redone = call(redo=1, answer="Done", before=start, after=edited(store, start, {"a": b"2"}), cost_usd=2)
    script, _ = export(store, clashed, redone)
    assert script == {"coder:T1": [{"answer": "Done", "cost_usd": 2, "files": {"a": "2"}}]}


def test_the_edits_of_a_call_that_was_cut_short_go_with_the_call_that_carried_them_on(store, start):
    half = edited(store, start, {"old": None, "a": b"1"})
    cut_short = call(fault="turn limit", before=start, after=half)
    carried_on = call(attempt=2, answer="Done", before=half, after=edited(store, half, {"b": b"2"}))
    script, inexact = export(store, cut_short, carried_on)
    assert script == {"coder:T1": [{"answer": "Done", "cost_usd": 0, "files": {"old": None, "a": "1", "b": "2"}}]}
    assert inexact == []


def test_a_binary_file_and_an_executable_one_are_named_as_inexact(store, start):
    after = edited(store, start, {"binary": b"\xff", "program": Entry("100755", store.add_blob(b"2"))})
    script, inexact = export(store, call(answer="Done", before=start, after=after))
    assert script["coder:T1"][0]["files"] == {"binary": NOT_TEXT, "program": "2"}
    assert inexact == ["binary", "program"]
