"""What a release stored must open whole in every later one. Never edit tests/data/format-1; migrate it."""

import shutil

from gauntlet.core.journal import Kind
from gauntlet.core.lessons import Lessons
from gauntlet.core.repo.checkout import Checkout
from gauntlet.delivery.recheck import read_receipt
from gauntlet.engine.state import entries
from gauntlet.engine.state.folders import runs_in
from gauntlet.engine.state.to_receipt import receipt_of

from support import ROOT, repository

STORED = ROOT / "tests/data/format-1"


def test_a_stored_journal_gives_the_receipt_that_was_stored_with_it(tmp_path):
    stored, repo = read_receipt(STORED / "receipt.json"), repository(tmp_path / "calc", {})
    shutil.copytree(STORED, repo / ".git/gauntlet/runs" / stored.run)
    ((folder, journal),) = runs_in(Checkout.find(repo))
    moved = {"path", "file", "gauntlet"}
    assert receipt_of(folder, journal).model_dump(exclude=moved) == stored.model_dump(exclude=moved)
    assert (stored.status, [case.fate for case in stored.cases]) == ("clean", ["fixed"])
    kinds = [kind for kind in vars(entries).values() if isinstance(kind, Kind)]
    assert sum(len(journal.all(kind)) for kind in kinds) == len(folder.journal_file.read_bytes().splitlines()) - 1


def test_stored_lessons_are_read(home):
    shutil.copytree(STORED, home / "gauntlet")
    assert [lesson.text for lesson in Lessons().all()] == ["Check the sign of a result as well as its size."]
