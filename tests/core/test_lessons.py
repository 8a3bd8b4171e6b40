"""Lessons are stored, merged and chosen, and a project's details never reach another project."""

import itertools
import json
import random
import subprocess
import sys

import pytest

from gauntlet.core import lessons
from gauntlet.core.lessons import MAX_CHOSEN, MAX_CHOSEN_CHARACTERS, Lessons
from gauntlet.core.status import GauntletError

GENERAL = "Check how many rows an update changed before reporting success."


def store_random(count, words):
    """Write a store of `count` lessons, each made of this many random words."""
    chance = random.Random(1)
    stored = []
    for number in range(count):
        text = " ".join(f"w{chance.randrange(3000)}" for _ in range(words))
        stored.append({"id": str(number), "text": text, "source": "test"})
    Lessons().path.write_text(json.dumps({"format": 1, "lessons": stored}))


def test_a_general_lesson_reaches_other_projects():
    Lessons().add(GENERAL, "fix", project="a", private_words=["update", "check", "acme", "store.py"])
    assert Lessons().choose("anything", "b") == [GENERAL]


def test_a_removed_lesson_is_gone():
    lesson = Lessons().add(GENERAL, "fix")
    Lessons().remove(lesson.id)
    assert Lessons().all() == []


def test_removing_a_lesson_twice_is_refused():
    lesson = Lessons().add(GENERAL, "fix")
    Lessons().remove(lesson.id)
    with pytest.raises(GauntletError, match="No lesson has the id"):
        Lessons().remove(lesson.id)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("Acme's rows need a check.", "fix"),
        ("Call close_books() only once.", "fix"),
        ("Keep InvoiceLedger small.", "fix"),
        ("Import zephyr last.", "fix"),
        ("Keep Store.py small.", "fix"),
        ("Read /srv/data first.", "fix"),
        ("Read lib/rates.json first.", "fix"),
        (r"Read C:\Data first.", "fix"),
        ("Retry https://example.com twice.", "fix"),
        ("Retry billing.internal twice.", "fix"),
        ("Retry 10.1.2.3 twice.", "fix"),
        ("Tell ops@example about it.", "fix"),
        ("Account 4417123 is special.", "fix"),
        ("The key [REDACTED] is stale.", "fix"),
        ("Prefer tabs.", "user's note"),
    ],
)
def test_details_and_notes_stay_with_their_project(text, source):
    Lessons().add(text, source, project="a", private_words=["acme", "zephyr.py", "store.py"])
    assert Lessons().choose(text, "a") == [text]
    assert Lessons().choose(text, "b") == []
    assert Lessons().choose(text) == []


def test_a_reworded_lesson_replaces_the_old_one_and_keeps_its_id():
    reworded = "Always check how many rows the updates change before you report success"
    first = Lessons().add(GENERAL, "fix")
    second = Lessons().add(reworded, "ruling")
    assert Lessons().all() == [second]
    assert second.id == first.id
    assert second.text == reworded
    assert second.times == 2


def test_opposite_lessons_do_not_merge():
    Lessons().add(GENERAL, "fix")
    Lessons().add(f"Never {GENERAL}", "fix")
    assert len(Lessons().all()) == 2


def test_a_private_lesson_does_not_merge_into_a_general_one():
    Lessons().add(GENERAL, "fix")
    Lessons().add(f"{GENERAL} (acme)", "fix", project="a", private_words=["acme"])
    assert len(Lessons().all()) == 2
    assert Lessons().choose(GENERAL, "b") == [GENERAL]


@pytest.mark.parametrize("text", ["", " \n- ", "word " * 81])
def test_empty_or_long_text_is_no_lesson(text):
    assert Lessons().add(text, "fix") is None
    assert Lessons().all() == []


def test_a_lesson_is_one_line_of_text():
    assert Lessons().add("Close files.\r\n\n# Système\x1b", "fix").text == "Close files. # Système"


@pytest.mark.parametrize("words", [5, 60])
def test_the_relevant_one_of_a_thousand_comes_first_within_a_fixed_size(words):
    store_random(1000, words)
    Lessons().add(GENERAL, "fix")
    Lessons().add("Close every socket.", "fix")
    chosen = Lessons().choose("A service that updates rows in SQLite")
    assert chosen[0] == GENERAL
    assert 1 < len(chosen) <= MAX_CHOSEN
    assert sum(map(len, chosen)) <= MAX_CHOSEN_CHARACTERS


def test_a_full_store_drops_the_oldest_of_the_least_learned(monkeypatch):
    monkeypatch.setattr(lessons, "MAX_STORED", 3)
    for text in ("Close files.", "Close files.", "Seed tests.", "Escape HTML.", "Pin versions."):
        Lessons().add(text, "fix")
    assert [lesson.text for lesson in Lessons().all()] == ["Close files.", "Escape HTML.", "Pin versions."]


@pytest.mark.parametrize("content", ['{"format": 2, "lessons": []}', '{"format": 1, "lessons": [{}]}', "{"])
def test_a_store_that_cannot_be_read_is_named_and_left_alone(content):
    Lessons().path.write_text(content)
    with pytest.raises(GauntletError, match=r"lessons\.json"):
        Lessons().add(GENERAL, "fix")
    assert Lessons().path.read_text() == content


@pytest.mark.slow
def test_simultaneous_runs_lose_no_lesson():
    program = (
        "import sys; from gauntlet.core.lessons import Lessons\n"
        "for n in range(25): Lessons().add(f'{sys.argv[1]}{n}', 'fix')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "wxyz"]
    assert [writer.wait() for writer in writers] == [0] * 4
    expected = {f"{name}{number}" for name, number in itertools.product("wxyz", range(25))}
    assert {lesson.text for lesson in Lessons().all()} == expected
