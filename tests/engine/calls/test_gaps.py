"""A role reports a gap, the Weakness Router picks a remedy, and the engine carries it out."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from gauntlet import api

from support import git
from support.isolation import isolated_folder, recorded_prompts
from support.loop import (
    GOOD,
    PROJECT,
    build,
    build_in_process,
    edits,
    gap,
    plan,
    resume,
    says,
    script,
    steps,
    task,
)

pytestmark = pytest.mark.slow


def gap_in_the_first_task(remedy, text="Use the plain way.", **more):
    return script(coder__T1=[gap(), edits(PROJECT)], weakness_router=[says(remedy=remedy, text=text, **more)])


def coder_steps(receipt):
    return [name for name in steps(receipt) if name.startswith("coder")]


@pytest.fixture(scope="module")
def three_gaps(tmp_path_factory):
    """A build whose Coder reports three gaps, each of which gets a different remedy."""
    answers = script(
        coder=[gap(), gap(), gap(), edits(PROJECT)],
        weakness_router=[
            says(remedy="supply_context", text="It is in R1."),
            says(remedy="record_assumption", text="Whole numbers."),
            says(remedy="stronger_model", text="Hard."),
        ],
    )
    with isolated_folder(tmp_path_factory) as folder, recorded_prompts() as prompts:
        return SimpleNamespace(receipt=build_in_process(folder, answers), prompts=prompts)


def test_a_build_goes_on_after_its_gaps_are_remedied(three_gaps):
    assert three_gaps.receipt.status == "clean", three_gaps.receipt.reason


def test_supplied_context_reaches_only_the_role_that_asked(three_gaps):
    assert "It is in R1." in three_gaps.prompts["coder:T1#2"].text
    assert "It is in R1." not in three_gaps.prompts["qa#1"].text


def test_an_assumption_reaches_later_roles(three_gaps):
    assert "Whole numbers." in three_gaps.prompts["qa#1"].text


def test_a_stronger_model_is_used_only_once_it_is_chosen(three_gaps):
    assert not three_gaps.prompts["coder:T1#3"].request.escalated
    assert three_gaps.prompts["coder:T1#4"].request.escalated


def test_every_remedy_is_recorded(three_gaps):
    stored = json.loads(Path(three_gaps.receipt.file).read_text())
    remedies = [decision["remedy"] for decision in stored["decisions"]]
    assert remedies == ["supply_context", "record_assumption", "stronger_model"]
    assert "Whole numbers" in Path(three_gaps.receipt.path, "tasks/routing_ledger.md").read_text()


def test_a_split_task_is_done_in_parts(tmp_path):
    answers = gap_in_the_first_task("split_task", subtasks=[task("a"), task("b")])
    answers["coder:T1.a"] = [edits(PROJECT)]
    answers["coder:T1.b"] = [edits({"more.py": ""})]

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    assert coder_steps(receipt) == ["coder:T1", "coder:T1.a", "coder:T1.b"]
    assert {"calc.py", "more.py"} < set(git(receipt.path, "ls-files").split())


def test_a_new_plan_keeps_the_tasks_that_were_finished(tmp_path):
    answers = script(
        architect=[plan(task("T0"), task("T1")), plan(task("T0"), task("T2", needs=["T0"]))],
        coder__T0=[edits({"zero.py": ""})],
        coder__T1=[gap()],
        weakness_router=[says(remedy="replan", text="T1 cannot be built.")],
    )

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    assert sorted(coder_steps(receipt)) == ["coder:T0", "coder:T1", "coder:T2"]


@pytest.fixture(scope="module")
def question(tmp_path_factory):
    """A build that asks the user a question. It is resumed with no answer, and then with one."""
    with isolated_folder(tmp_path_factory) as folder, recorded_prompts() as prompts:
        paused = build(folder, gap_in_the_first_task("ask_user", "Integers or floats?"))
        unanswered = resume(folder)
        answered = api.resume(paused["path"], options=api.Options(note="Integers."))
        return SimpleNamespace(paused=paused, unanswered=unanswered, answered=answered, prompts=prompts)


def test_a_question_for_the_user_pauses_the_run(question):
    assert question.paused["status"] == "paused", question.paused["reason"]
    assert question.paused.code == 4
    assert "Integers or floats?" in question.paused["reason"]


def test_a_resume_with_no_answer_makes_no_call(question):
    assert question.unanswered["calls"] == question.paused["calls"]


def test_a_note_answers_the_question(question):
    assert question.answered.status == "clean", question.answered.reason
    assert question.answered.iterations == 1
    assert "Integers." in question.prompts["coder:T1#2"].text


def test_a_role_that_keeps_reporting_gaps_ends_up_asking_the_user(tmp_path):
    answers = script(coder=[gap("Really?")], weakness_router=[says(remedy="supply_context", text="Yes.")])

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "paused", receipt.reason
    assert steps(receipt).count("coder:T1") == 4


def test_an_author_gets_the_dependencies_that_it_asks_for(tmp_path, prompts):
    answers = script(coder=[edits({"calc.py": GOOD}, dependencies=["pypi:six"]), edits(PROJECT)])

    receipt = build_in_process(tmp_path, answers)

    assert receipt.status == "clean", receipt.reason
    assert prompts["coder:T1#2"].files == {"calc.py"}
    assert prompts["coder:T1#2"].request.sandbox.env != prompts["coder:T1#1"].request.sandbox.env
