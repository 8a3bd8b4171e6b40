"""One call to a role: invalid answers, calls that are cut short, and answers that are reused."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from gauntlet import api
from gauntlet.runtimes.base import ErrorKind

from support.isolation import isolated_folder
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
from support.model_errors import fail_first_tries
from support.rounds import outcomes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def invalid_answers(tmp_path_factory):
    """A build whose Architect gives two invalid plans and whose QA gives one invalid verdict, and its resume."""
    cycle = plan(task("T1", needs=["T2"]), task("T2", needs=["T1"]))
    uncovered = plan(task("T1", covers=[]))
    answers = script(architect=[cycle, uncovered, plan()], qa=[says(verdict="LGTM"), APPROVE])
    with isolated_folder(tmp_path_factory) as folder:
        return SimpleNamespace(stopped=build(folder, answers), resumed=resume(folder))


def test_a_second_invalid_answer_stops_the_run(invalid_answers):
    stopped = invalid_answers.stopped
    assert stopped.code == 2, stopped["reason"]
    assert stopped["calls"] == 2
    assert "no task covers requirement R1" in stopped["reason"]


def test_a_resume_asks_again_after_invalid_answers(invalid_answers):
    resumed = invalid_answers.resumed
    assert resumed["status"] == "clean", resumed["reason"]
    assert steps(resumed.receipt).count("architect") == 3


def test_one_invalid_answer_is_sent_back_for_repair(invalid_answers):
    assert steps(invalid_answers.resumed.receipt).count("qa") == 2


def test_no_call_begins_once_one_has_stopped_the_run(tmp_path):
    answers = script(architect=[plan(task("T1"), task("T2"))], coder__T2=[edits({"two.py": ""})])
    del answers["coder"]  # So T1 has no answer, which is an error.

    receipt = build_in_process(tmp_path, answers, jobs=1)

    assert receipt.status == "error", receipt.reason
    assert "coder:T2" not in steps(receipt)


@pytest.mark.parametrize(("kind", "escalated"), [(ErrorKind.TURN_LIMIT, False), (ErrorKind.CONTEXT_OVERFLOW, True)])
def test_a_call_that_is_cut_short_gets_one_more_try_with_its_edits(tmp_path, monkeypatch, prompts, kind, escalated):
    fail_first_tries(monkeypatch, "coder", kind, times=2)

    stopped = build_in_process(tmp_path, script())

    assert stopped.status == "error", stopped.reason
    assert kind in stopped.reason
    assert stopped.cost_usd == 2
    second_try = prompts["coder:T1#2"]
    assert "calc.py" in second_try.files
    assert second_try.request.escalated == escalated

    resumed = api.resume(stopped.path)
    assert resumed.status == "clean", resumed.reason


def test_a_call_that_the_budget_cuts_short_keeps_its_edits_for_the_resume(tmp_path, monkeypatch, prompts):
    fail_first_tries(monkeypatch, "coder", ErrorKind.SPEND_LIMIT)
    paused = build_in_process(tmp_path, script(), budget_usd=1)
    assert paused.status == "paused", paused.reason
    assert paused.cost_usd == 1

    resumed = api.resume(paused.path, options=api.Options(settings={"budget_usd": 2}))

    assert resumed.status == "clean", resumed.reason
    assert "calc.py" in prompts["coder:T1#2"].files


def run_a_round_that_spends_its_allowance(repo, monkeypatch, budget_usd):
    fail_first_tries(monkeypatch, "round", ErrorKind.SPEND_LIMIT)
    answers = {"round": [edits({"notes.md": ""})]}
    return api.quality(repo, options=options(repo.parent, answers, budget_usd=budget_usd, quality={"rounds": ["tidy"]}))


@pytest.mark.parametrize(
    ("budget_usd", "outcome"),
    [
        pytest.param(4, "committed", id="its share of the budget"),
        pytest.param(5, "stopped", id="its own limit"),
    ],
)
def test_a_round_fails_at_its_own_limit_but_not_at_the_end_of_its_share(tmp_path, monkeypatch, budget_usd, outcome):
    repo = existing(tmp_path, {".claude/rounds/tidy.md": "Tidy."})  # A round's limit is $5 by default.
    receipt = run_a_round_that_spends_its_allowance(repo, monkeypatch, budget_usd)
    assert outcomes(receipt) == {"tidy": outcome}


@pytest.mark.parametrize(("limit", "allowances", "outcome"), [(5, [5, 4], "committed"), (0.9, [0.9], "stopped")])
def test_a_round_that_used_up_its_share_resumes_with_the_rest_of_its_limit(
    tmp_path, monkeypatch, prompts, limit, allowances, outcome
):
    repo = existing(tmp_path, {".claude/rounds/tidy.md": f"---\nmax_budget_usd: {limit}\n---\nTidy."})
    run_a_round_that_spends_its_allowance(repo, monkeypatch, budget_usd=0.5)

    resumed = api.resume(repo, options=api.Options(settings={"budget_usd": 20}))

    assert [sent.request.limits.max_budget_usd for sent in prompts.values()] == allowances
    assert outcomes(resumed) == {"tidy": outcome}


def test_a_call_that_used_up_its_share_stays_on_the_stronger_model(tmp_path, monkeypatch, prompts):
    fail_first_tries(monkeypatch, "architect", ErrorKind.CONTEXT_OVERFLOW)
    fail_first_tries(monkeypatch, "architect", ErrorKind.SPEND_LIMIT, times=2)

    build_in_process(tmp_path, script(), budget_usd=3)

    assert [sent.request.escalated for sent in prompts.values()] == [False, True, True]


def move_review_to_another_commit(receipt):
    """Edit the journal, so that Security seems to have reviewed the commit that the run started from."""
    reviewed = next(call.before for call in receipt.calls if call.step.role == "security")
    journal = Path(receipt.file).with_name("journal.jsonl")
    lines = []
    for line in journal.read_text().splitlines(keepends=True):
        if '"key":"security#1"' in line:
            line = line.replace(reviewed, receipt.calls[0].before)
        lines.append(line)
    journal.write_text("".join(lines))


def test_an_answer_that_was_given_for_another_tree_is_never_reused(tmp_path):
    answers = script(qa=[gap(), APPROVE], weakness_router=[says(remedy="ask_user", text="Is it right?")])
    paused = build_in_process(tmp_path, answers)
    move_review_to_another_commit(paused)

    receipt = api.resume(paused.path, options=api.Options(note="Yes."))

    assert receipt.status == "clean", receipt.reason
    assert steps(receipt).count("security") == 2
    assert steps(receipt).count("tester") == 1
