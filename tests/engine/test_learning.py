import pytest

from gauntlet import api
from gauntlet.core.lessons import Lessons

from support import gauntlet
from support.loop import (
    GOOD,
    WRONG,
    build,
    edits,
    options,
    script,
)


@pytest.mark.slow
def test_a_lesson_from_one_run_is_in_the_next_runs_prompt_and_a_thousand_do_not_grow_it(tmp_path, prompts):
    lesson = "When doubling numbers, check the multiplier against a worked example."
    assert build(tmp_path, script(WRONG, bug_fixer=[edits({"calc.py": GOOD}, lessons=[lesson])]))["status"] == "clean"
    assert [each["text"] for each in gauntlet("lessons", cwd=tmp_path)["lessons"]] == [lesson]

    def architects_prompt():
        planning = api.Options(replay=options(tmp_path, script()).replay, plan_only=True)
        api.build("Double numbers.", parent=tmp_path / "workspace", options=planning)
        return prompts["architect#1"].text

    def store(numbers):
        for n in numbers:
            Lessons().add(f"Rule alpha{n} covers beta{n} and gamma{n} for numbers.", "the user")

    assert lesson in architects_prompt()
    store(range(100, 200))
    with_a_hundred = architects_prompt()
    store(range(200, 1100))
    assert len(Lessons().all()) > 1000
    assert len(architects_prompt()) < len(with_a_hundred) + 100
    assert lesson in prompts["architect#1"].text
