import pytest

from gauntlet import api
from gauntlet.runtimes.base import ErrorKind, ModelError
from gauntlet.runtimes.replay import Replay

from support.loop import (
    APPROVE,
    build,
    build_in_process,
    edits,
    existing,
    gap,
    options,
    plan,
    resume,
    says,
    script,
    steps,
    task,
)


def failing_first(monkeypatch, step, trouble, times):
    """The step's first tries write its files and spend a dollar, and then end in `trouble`."""
    answer, faults = Replay.run, [trouble] * times

    async def run(self, request, model, meter):
        answered = await answer(self, request, model, meter)
        if request.step.name.startswith(step) and faults:
            meter.cost_usd = 1
            raise ModelError(faults.pop(), "scripted")
        return answered

    monkeypatch.setattr(Replay, "run", run)


@pytest.mark.slow
def test_an_invalid_answer_gets_one_repair_and_a_second_stops_the_run_resumably(tmp_path):
    cycle = plan(task("T1", needs=["T2"]), task("T2", needs=["T1"]))
    uncovered = plan(task("T1", covers=[]))
    stopped = build(tmp_path, script(architect=[cycle, uncovered, plan()], qa=[says(verdict="LGTM"), APPROVE]))
    assert (stopped.code, stopped["calls"]) == (2, 2)
    assert "no task covers requirement R1" in stopped["reason"]
    ended = resume(tmp_path)
    assert (ended["status"], steps(ended.receipt).count("architect"), steps(ended.receipt).count("qa")) == (
        "clean",
        3,
        2,
    )


@pytest.mark.slow
def test_no_call_begins_once_one_has_stopped_the_run(tmp_path):
    answers = script(architect=[plan(task("T1"), task("T2"))], coder__T2=[edits({"two.py": ""})])
    del answers["coder"]
    receipt = build_in_process(tmp_path, answers, jobs=1)
    assert (receipt.status, "coder:T2" in steps(receipt)) == ("error", False)


@pytest.mark.slow
@pytest.mark.parametrize(("trouble", "stronger"), [(ErrorKind.TURN_LIMIT, False), (ErrorKind.CONTEXT_OVERFLOW, True)])
def test_a_call_that_is_cut_short_is_no_answer_but_keeps_its_edits(tmp_path, monkeypatch, prompts, trouble, stronger):
    failing_first(monkeypatch, "coder", trouble, 2)
    stopped = build_in_process(tmp_path, script())
    assert (stopped.status, trouble in stopped.reason, stopped.cost_usd) == ("error", True, 2)
    assert ("calc.py" in prompts["coder:T1#2"].files, prompts["coder:T1#2"].request.escalated) == (True, stronger)
    assert api.resume(stopped.path).status == "clean"


@pytest.mark.slow
def test_a_call_that_the_budget_cuts_short_keeps_its_edits_for_the_resume(tmp_path, monkeypatch, prompts):
    failing_first(monkeypatch, "coder", ErrorKind.SPEND_LIMIT, 1)
    paused = build_in_process(tmp_path, script(), budget_usd=1)
    assert (paused.status, paused.cost_usd) == ("paused", 1)
    resumed = api.resume(paused.path, options=api.Options(settings={"budget_usd": 2}))
    assert (resumed.status, "calc.py" in prompts["coder:T1#2"].files) == ("clean", True)


@pytest.mark.slow
def test_a_round_fails_at_its_own_cap_but_not_at_the_end_of_its_share(tmp_path, monkeypatch):
    repo = existing(tmp_path, {".claude/rounds/tidy.md": "Tidy."})

    def outcome(budget):
        failing_first(monkeypatch, "round", ErrorKind.SPEND_LIMIT, 1)
        answers = {"round": [edits({"notes.md": ""})]}
        chosen = options(tmp_path, answers, budget_usd=budget, quality={"rounds": ["tidy"]})
        return api.quality(repo, options=chosen).rounds[0].outcome

    assert (outcome(budget=4), outcome(budget=5)) == ("committed", "stopped")


@pytest.mark.slow
@pytest.mark.parametrize(("cap", "outcome", "caps"), [(5, "committed", [5, 4]), (0.9, "stopped", [0.9])])
def test_a_round_that_outlasts_its_share_has_the_rest_of_its_cap(tmp_path, monkeypatch, prompts, cap, outcome, caps):
    repo = existing(tmp_path, {".claude/rounds/tidy.md": f"---\nmax_budget_usd: {cap}\n---\nTidy."})
    failing_first(monkeypatch, "round", ErrorKind.SPEND_LIMIT, 1)
    chosen = options(tmp_path, {"round": [edits({"notes.md": ""})]}, budget_usd=0.5, quality={"rounds": ["tidy"]})
    api.quality(repo, options=chosen)
    resumed = api.resume(repo, options=api.Options(settings={"budget_usd": 20}))
    assert [each.request.limits.max_budget_usd for each in prompts.values()] == caps
    assert resumed.rounds[0].outcome == outcome


@pytest.mark.slow
def test_a_call_that_outlasts_its_share_stays_on_the_stronger_model(tmp_path, monkeypatch, prompts):
    failing_first(monkeypatch, "architect", ErrorKind.CONTEXT_OVERFLOW, 1)
    failing_first(monkeypatch, "architect", ErrorKind.SPEND_LIMIT, 2)
    build_in_process(tmp_path, script(), budget_usd=3)
    assert [each.request.escalated for each in prompts.values()] == [False, True, True]


@pytest.mark.slow
def test_an_answer_that_was_given_for_another_tree_is_never_reused(tmp_path):
    asks = says(remedy="ask_user", text="Is it right?")
    answers = script(qa=[gap(), APPROVE], weakness_router=[asks])
    paused = build_in_process(tmp_path, answers)
    journal = next((tmp_path / "workspace").glob("*/.git/gauntlet/runs/*/journal.jsonl"))
    judged = next(call.before for call in paused.calls if call.step.role == "security")
    lines = journal.read_text().splitlines(keepends=True)
    moved = (line.replace(judged, paused.calls[0].before) if '"key":"security#1"' in line else line for line in lines)
    journal.write_text("".join(moved))
    receipt = api.resume(paused.path, options=api.Options(note="Yes."))
    assert (receipt.status, steps(receipt).count("security"), steps(receipt).count("tester")) == ("clean", 2, 1)
