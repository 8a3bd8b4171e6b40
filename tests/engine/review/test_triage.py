import pytest

from gauntlet.runtimes.replay import Replay

from support import git
from support.loop import (
    APPROVE,
    CLEAN,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    WRONG_FOR_NEGATIVES,
    build,
    build_in_process,
    edits,
    fates,
    finding,
    issues,
    says,
    script,
    steps,
    unit_test,
)

PROVEN = issues(finding(test=NEGATIVE_TEST))


@pytest.mark.slow
def test_impossible_file_names_in_a_review_do_not_jam_the_run(tmp_path):
    too_long = finding(test={"path": f"tests/test_{'a' * 300}.py", "content": ""})
    reviews = [issues(too_long), issues(finding(file="\0", line=1)), NO_ISSUES]
    assert build_in_process(tmp_path, script(tester=reviews)).status == "clean"


@pytest.mark.slow
def test_a_false_finding_is_refuted_and_costs_no_fix(tmp_path):
    ended = build(tmp_path, script(tester=[PROVEN]))
    assert (ended["status"], ended["calls"], fates(ended.receipt)) == ("clean", 6, {"tester-1": "refuted"})
    assert not (tmp_path / "workspace/calc" / NEGATIVE_TEST["path"]).exists()


@pytest.mark.slow
def test_a_true_finding_is_confirmed_fixed_and_left_as_a_regression_test(tmp_path):
    # The Tester repeats itself on its second pass, which the locked test has already answered.
    ended = build(tmp_path, script(WRONG_FOR_NEGATIVES, tester=[PROVEN], bug_fixer=[edits({"calc.py": GOOD})]))
    assert (ended["status"], ended["iterations"], fates(ended.receipt)) == ("clean", 2, {"tester-1": "fixed"})
    assert git(tmp_path / "workspace/calc", "show", f"HEAD:{NEGATIVE_TEST['path']}") == NEGATIVE_TEST["content"].strip()


@pytest.mark.slow
def test_a_refuted_finding_cannot_come_back_without_a_new_test(tmp_path):
    answers = script(
        tester=[PROVEN, issues(finding())],
        qa=[says(verdict="BLOCK", summary="No README."), APPROVE],
        bug_fixer=[edits({"README.md": "# calc\n"})],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, receipt.iterations, fates(receipt)["tester-1"]) == ("clean", 2, "refuted")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("raised", "fate", "passes"),
    [
        (finding(), "blocking", 1),
        (finding(file="", line=None, requirement="R1"), "blocking", 1),
        (finding(severity="medium"), "noted", 1),
        (finding(line=999), "unfounded", 2),
        (finding(test=NEGATIVE_TEST | {"content": "import nowhere\n"}), "blocking", 2),
        (finding(severity="low", test=NEGATIVE_TEST | {"path": "notes.txt"}), "noted", 2),
    ],
)
def test_a_finding_that_no_test_settles_blocks_only_if_it_is_real_and_serious(tmp_path, raised, fate, passes):
    receipt = build_in_process(tmp_path, script(tester=[issues(raised)]), max_iterations=1)
    assert (fates(receipt), steps(receipt).count("tester")) == ({"tester-1": fate}, passes)
    assert receipt.status == ("failed" if fate == "blocking" else "clean")


@pytest.mark.slow
def test_a_finding_may_name_its_file_by_an_absolute_path(tmp_path, monkeypatch):
    scripted = Replay.run

    async def run(self, request, model, meter):
        if request.step.key == "tester#1":
            return issues(finding(file=str(request.worktree / "calc.py")))["answer"]
        return await scripted(self, request, model, meter)

    monkeypatch.setattr(Replay, "run", run)
    receipt = build_in_process(tmp_path, script(), max_iterations=1)
    assert (receipt.status, [case.finding.file for case in receipt.cases]) == ("failed", ["calc.py"])


@pytest.mark.slow
def test_a_test_that_fails_only_once_confirms_nothing(tmp_path):
    marker = str(tmp_path / "seen")
    content = unit_test(f"os.path.exists({marker!r}) or open({marker!r}, 'w').close(), True", module="os")
    answers = script(tester=[issues(finding(severity="low", test=NEGATIVE_TEST | {"content": content})), NO_ISSUES])
    receipt = build_in_process(tmp_path, answers, sandbox={"enabled": False})
    assert (receipt.status, fates(receipt), receipt.sandboxed) == ("clean", {"tester-1": "unfounded"}, False)


@pytest.mark.slow
def test_a_block_stands_even_when_its_test_is_refuted(tmp_path):
    block = says(verdict="BLOCK", findings=[finding(test=NEGATIVE_TEST)])
    assert build_in_process(tmp_path, script(security=[block]), max_iterations=1).status == "failed"


@pytest.mark.slow
def test_two_reviewers_who_choose_one_path_both_get_their_test_locked(tmp_path):
    other = NEGATIVE_TEST | {"content": unit_test("calc.double(-1), -2", "minus_one")}
    answers = script(
        WRONG_FOR_NEGATIVES,
        tester=[PROVEN, NO_ISSUES],
        security=[says(verdict="BLOCK", findings=[finding(test=other)]), CLEAN],
        bug_fixer=[edits({"calc.py": GOOD})],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, receipt.verification.count("passed")) == ("clean", 4)


@pytest.mark.slow
def test_a_new_test_reopens_a_refuted_finding(tmp_path):
    weak = {"path": "tests/test_weak.py", "content": unit_test("calc.double(3), 6", "weak")}
    answers = script(
        WRONG_FOR_NEGATIVES,
        tester=[issues(finding(test=weak)), PROVEN, NO_ISSUES],
        qa=[says(verdict="BLOCK", summary="No README."), APPROVE],
        bug_fixer=[edits({"README": ""}), edits({"calc.py": GOOD})],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, fates(receipt)["tester-1"], receipt.iterations) == ("clean", "fixed", 3)
