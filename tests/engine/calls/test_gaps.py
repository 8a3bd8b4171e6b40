import pytest

from gauntlet import api

from support import git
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


def routed(remedy, text="Use the plain way.", **more):
    return script(coder__T1=[gap(), edits(PROJECT)], weakness_router=[says(remedy=remedy, text=text, **more)])


@pytest.mark.slow
def test_context_assumptions_and_a_stronger_model_reach_the_right_calls(tmp_path, prompts):
    remedies = [
        ("supply_context", "It is in R1."),
        ("record_assumption", "Whole numbers."),
        ("stronger_model", "Hard."),
    ]
    answers = script(
        coder=[gap(), gap(), gap(), edits(PROJECT)],
        weakness_router=[says(remedy=remedy, text=text) for remedy, text in remedies],
    )
    assert build_in_process(tmp_path, answers).status == "clean"
    assert "It is in R1." in prompts["coder:T1#2"].text
    assert "It is in R1." not in prompts["qa#1"].text
    assert "Whole numbers." in prompts["qa#1"].text
    assert [prompts[f"coder:T1#{n}"].request.escalated for n in (3, 4)] == [False, True]

    ended = build(tmp_path, answers)
    assert [each["remedy"] for each in ended.receipt["decisions"]] == [remedy for remedy, _ in remedies]
    assert "Whole numbers" in (tmp_path / "workspace/calc/tasks/routing_ledger.md").read_text()


@pytest.mark.slow
def test_a_split_task_is_done_in_parts(tmp_path):
    answers = routed("split_task", subtasks=[task("a"), task("b")])
    ended = build(tmp_path, answers | {"coder:T1.a": [edits(PROJECT)], "coder:T1.b": [edits({"more.py": ""})]})
    assert ended["status"] == "clean"
    assert [name for name in steps(ended.receipt) if name.startswith("coder")] == [
        "coder:T1",
        "coder:T1.a",
        "coder:T1.b",
    ]
    assert {"calc.py", "more.py"} < set(git(ended["path"], "ls-files").split())


@pytest.mark.slow
def test_a_new_plan_keeps_the_tasks_that_were_finished(tmp_path):
    answers = script(
        architect=[plan(task("T0"), task("T1")), plan(task("T0"), task("T2", ["T0"]))],
        coder__T0=[edits({"zero.py": ""})],
        coder__T1=[gap()],
        weakness_router=[says(remedy="replan", text="T1 cannot be built.")],
    )
    ended = build(tmp_path, answers)
    assert ended["status"] == "clean"
    assert sorted(name for name in steps(ended.receipt) if name.startswith("coder")) == [
        "coder:T0",
        "coder:T1",
        "coder:T2",
    ]


@pytest.mark.slow
def test_a_question_pauses_the_run_until_a_note_answers_it(tmp_path, prompts):
    paused = build(tmp_path, routed("ask_user", "Integers or floats?"))
    assert (paused.code, paused["status"]) == (4, "paused")
    assert "Integers or floats?" in paused["reason"]
    assert resume(tmp_path)["calls"] == paused["calls"]
    receipt = api.resume(paused["path"], options=api.Options(note="Integers."))
    assert (receipt.status, receipt.iterations) == ("clean", 1)
    assert "Integers." in prompts["coder:T1#2"].text


@pytest.mark.slow
def test_a_role_that_keeps_reporting_gaps_ends_up_asking_the_user(tmp_path):
    answers = script(coder=[gap("Really?")], weakness_router=[says(remedy="supply_context", text="Yes.")])
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, steps(receipt).count("coder:T1")) == ("paused", 4)


@pytest.mark.slow
def test_an_author_gets_the_dependencies_that_it_asks_for(tmp_path, prompts):
    answers = script(coder=[edits({"calc.py": GOOD}, dependencies=["pypi:six"]), edits(PROJECT)])
    assert build_in_process(tmp_path, answers).status == "clean"
    assert prompts["coder:T1#2"].files == {"calc.py"}
    assert prompts["coder:T1#2"].request.sandbox.env != prompts["coder:T1#1"].request.sandbox.env
