import pytest

from gauntlet import api
from gauntlet.core.lessons import Lessons

from support import gauntlet, git
from support.loop import (
    GOOD,
    PROJECT,
    WRONG,
    build,
    build_in_process,
    edits,
    gap,
    options,
    plan,
    resume,
    says,
    script,
    steps,
    task,
)

pytestmark = pytest.mark.slow


def routed(remedy, text="Use the plain way.", **more):
    return script(coder__T1=[gap(), edits(PROJECT)], weakness_router=[says(remedy=remedy, text=text, **more)])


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


def test_a_question_pauses_the_run_until_a_note_answers_it(tmp_path, prompts):
    paused = build(tmp_path, routed("ask_user", "Integers or floats?"))
    assert (paused.code, paused["status"]) == (4, "paused")
    assert "Integers or floats?" in paused["reason"]
    assert resume(tmp_path)["calls"] == paused["calls"]
    receipt = api.resume(paused["path"], options=api.Options(note="Integers."))
    assert (receipt.status, receipt.iterations) == ("clean", 1)
    assert "Integers." in prompts["coder:T1#2"].text


def test_a_role_that_keeps_reporting_gaps_ends_up_asking_the_user(tmp_path):
    answers = script(coder=[gap("Really?")], weakness_router=[says(remedy="supply_context", text="Yes.")])
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, steps(receipt).count("coder:T1")) == ("paused", 4)


def test_plan_only_pauses_and_a_note_revises_the_plan(tmp_path):
    paused = build(tmp_path, script(architect=[plan(), plan(summary="A better doubler.")]), "--plan-only")
    assert (paused.code, paused["calls"]) == (4, 1)
    assert "A doubler." in (tmp_path / "workspace/calc/tasks/plan.md").read_text()
    ended = resume(tmp_path, "--note", "Make it better.")
    assert (ended["status"], ended["calls"], ended.receipt["plan"]["summary"]) == ("clean", 7, "A better doubler.")


def test_an_author_gets_the_dependencies_that_it_asks_for(tmp_path, prompts):
    answers = script(coder=[edits({"calc.py": GOOD}, dependencies=["pypi:six"]), edits(PROJECT)])
    assert build_in_process(tmp_path, answers).status == "clean"
    assert prompts["coder:T1#2"].files == {"calc.py"}
    assert prompts["coder:T1#2"].request.sandbox.env != prompts["coder:T1#1"].request.sandbox.env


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


def test_the_trading_rules_bind_every_role_only_when_money_is_involved(tmp_path, prompts):
    build_in_process(tmp_path, script())
    assert not any("# Trading rules" in sent.request.system for sent in prompts.values())
    build_in_process(tmp_path, script(), requirements="Place limit orders with a broker.")
    assert all("# Trading rules" in sent.request.system for sent in prompts.values())
