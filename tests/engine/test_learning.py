"""What one run learns reaches the prompts of later runs."""

import pytest

from gauntlet import api
from gauntlet.core.lessons import Lessons

from support import gauntlet
from support.loop import (
    GOOD,
    WRONG,
    build_in_process,
    edits,
    saved,
    script,
)

pytestmark = pytest.mark.slow
LESSON = "When doubling numbers, check the multiplier against a worked example."


def next_architects_prompt(folder, prompts):
    planning = api.Options(replay=saved(folder, script()), plan_only=True)
    api.build("Double numbers.", parent=folder / "workspace", options=planning)
    return prompts["architect#1"].text


def add_lessons(numbers):
    for number in numbers:
        Lessons().add(f"Rule alpha{number} covers beta{number} and gamma{number} for numbers.", "the user")


def test_a_fixers_lesson_is_stored_and_is_in_the_next_runs_prompt(tmp_path, prompts):
    receipt = build_in_process(tmp_path, script(WRONG, bug_fixer=[edits({"calc.py": GOOD}, lessons=[LESSON])]))

    assert receipt.status == "clean", receipt.reason
    listed = gauntlet("lessons", cwd=tmp_path)["lessons"]
    assert [lesson["text"] for lesson in listed] == [LESSON]
    assert LESSON in next_architects_prompt(tmp_path, prompts)


def test_a_thousand_lessons_neither_grow_the_prompt_nor_crowd_out_a_relevant_one(tmp_path, prompts):
    Lessons().add(LESSON, "bug_fixer")
    add_lessons(range(100, 200))
    with_a_hundred = next_architects_prompt(tmp_path, prompts)
    add_lessons(range(200, 1100))
    assert len(Lessons().all()) > 1000

    with_a_thousand = next_architects_prompt(tmp_path, prompts)

    assert len(with_a_thousand) < len(with_a_hundred) + 100
    assert LESSON in with_a_thousand
