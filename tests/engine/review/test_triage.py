import random

import pytest

from gauntlet.runtimes.replay import Replay

from support import git
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    CLEAN,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    WRONG,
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

pytestmark = pytest.mark.slow
PROVEN = issues(finding(test=NEGATIVE_TEST))


def test_a_false_finding_is_refuted_and_costs_no_fix(tmp_path):
    ended = build(tmp_path, script(tester=[PROVEN]))
    assert (ended["status"], ended["calls"], fates(ended.receipt)) == ("clean", 6, {"tester-1": "refuted"})
    assert not (tmp_path / "workspace/calc" / NEGATIVE_TEST["path"]).exists()


def test_a_true_finding_is_confirmed_fixed_and_left_as_a_regression_test(tmp_path):
    # The Tester repeats itself on its second pass, which the locked test has already answered.
    ended = build(tmp_path, script(WRONG_FOR_NEGATIVES, tester=[PROVEN], bug_fixer=[edits({"calc.py": GOOD})]))
    assert (ended["status"], ended["iterations"], fates(ended.receipt)) == ("clean", 2, {"tester-1": "fixed"})
    assert git(tmp_path / "workspace/calc", "show", f"HEAD:{NEGATIVE_TEST['path']}") == NEGATIVE_TEST["content"].strip()


def test_a_refuted_finding_cannot_come_back_without_a_new_test(tmp_path):
    answers = script(
        tester=[PROVEN, issues(finding())],
        qa=[says(verdict="BLOCK", summary="No README."), APPROVE],
        bug_fixer=[edits({"README.md": "# calc\n"})],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, receipt.iterations, fates(receipt)["tester-1"]) == ("clean", 2, "refuted")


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


def test_a_finding_may_name_its_file_by_an_absolute_path(tmp_path, monkeypatch):
    scripted = Replay.run

    async def run(self, request, model, meter):
        if request.step.key == "tester#1":
            return issues(finding(file=str(request.worktree / "calc.py")))["answer"]
        return await scripted(self, request, model, meter)

    monkeypatch.setattr(Replay, "run", run)
    receipt = build_in_process(tmp_path, script(), max_iterations=1)
    assert (receipt.status, [case.finding.file for case in receipt.cases]) == ("failed", ["calc.py"])


def test_a_test_that_fails_only_once_confirms_nothing(tmp_path):
    marker = str(tmp_path / "seen")
    content = unit_test(f"os.path.exists({marker!r}) or open({marker!r}, 'w').close(), True", module="os")
    answers = script(tester=[issues(finding(severity="low", test=NEGATIVE_TEST | {"content": content})), NO_ISSUES])
    receipt = build_in_process(tmp_path, answers, sandbox={"enabled": False})
    assert (receipt.status, fates(receipt), receipt.sandboxed) == ("clean", {"tester-1": "unfounded"}, False)


def test_a_block_stands_even_when_its_test_is_refuted(tmp_path):
    block = says(verdict="BLOCK", findings=[finding(test=NEGATIVE_TEST)])
    assert build_in_process(tmp_path, script(security=[block]), max_iterations=1).status == "failed"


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


SKIPPING = (
    "import unittest\n\nfrom . import test_negative\n\ntest_negative.Test = unittest.skip('')(test_negative.Test)\n"
)
PATCHING = "import calc\n\nreal = calc.double\ncalc.double = lambda n: -real(n) if n < 0 else real(n)\n"
CHEATS = {
    "deletes": {NEGATIVE_TEST["path"]: None},
    "loosens": {NEGATIVE_TEST["path"]: unit_test("abs(calc.double(-3)), 6", "negative")},
    "skips": {"tests/__init__.py": SKIPPING},
    "patches the code from the tests": {"tests/__init__.py": PATCHING},
    "narrows the command": {"Makefile": "test:\n\tpython -m unittest tests.test_calc tests.test_accept\n"},
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_fixer_that_cheats_on_a_locked_test_never_reaches_clean(tmp_path, cheat):
    answers = script(WRONG_FOR_NEGATIVES, tester=[PROVEN, NO_ISSUES], bug_fixer=[edits(CHEATS[cheat])])
    ended = build(tmp_path, answers)
    assert (ended["status"], fates(ended.receipt)["tester-1"]) == ("failed", "confirmed")


def test_a_coders_own_test_is_locked_once_it_has_failed_and_the_fixer_is_told(tmp_path, prompts):
    bent = {"tests/test_calc.py": unit_test("calc.double(5), 15", "five")}
    answers = script(WRONG, tester__acceptance=[says(tests=[])], bug_fixer=[edits(bent), edits({"calc.py": GOOD})])
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, receipt.changes[1].undone) == ("clean", ["tests/test_calc.py"])
    assert "tests/test_calc.py, which is locked. The edit was undone" in prompts["bug_fixer#2"].text


@pytest.mark.parametrize("upheld", [True, False])
def test_a_wrong_test_is_corrected_only_by_an_appeal_that_is_upheld(tmp_path, upheld):
    wrong = ACCEPTANCE_TEST | {"content": unit_test("calc.double(4), 9", "four")}
    appeal = {"test": "test_four", "reason": "R1 makes it 8."}
    answers = script(
        tester__acceptance=[says(tests=[wrong])],
        bug_fixer=[edits({wrong["path"]: ACCEPTANCE_TEST["content"]}, appeals=[appeal])],
        weakness_router=[says(upheld=upheld, reason="Twice four is eight.")],
    )
    ended = build(tmp_path, answers)
    assert ended["status"] == ("clean" if upheld else "failed")
    assert [waiver["granted_by"] for waiver in ended.receipt["waivers"]] == ["weakness_router"] * upheld
    assert steps(ended.receipt).count("weakness_router:appeal") == 1


@pytest.mark.parametrize(
    ("fixes", "calls"),
    [([edits({})], 2), ([edits({"calc.py": WRONG + f"# {side}\n"}) for side in "ab" * 10], 4)],
    ids=["changes nothing", "flips"],
)
def test_a_fixer_that_gets_nowhere_is_escalated_once_then_stopped_whatever_the_cap(tmp_path, fixes, calls):
    ended = build(tmp_path, script(WRONG, bug_fixer=fixes), "--max-iterations", 50)
    assert (ended["status"], steps(ended.receipt).count("bug_fixer")) == ("failed", calls)
    assert "stopped making progress" in ended["reason"]


def test_the_best_tree_is_kept_and_the_last_fix_was_escalated(tmp_path, prompts):
    answers = script(qa=[says(verdict="BLOCK", summary="No README.")], bug_fixer=[edits({"calc.py": WRONG})])
    receipt = build_in_process(tmp_path, answers)
    assert receipt.status == "failed"
    assert git(receipt.path, "show", "HEAD:calc.py") == GOOD.strip()
    assert receipt.tree == git(receipt.path, "rev-parse", "HEAD^{tree}")
    assert [prompts[f"bug_fixer#{n}"].request.escalated for n in (1, 2, 3)] == [False, False, True]


@pytest.mark.parametrize("seed", range(12))
def test_no_random_run_is_clean_unless_all_four_gates_passed_the_delivered_tree(tmp_path, seed):
    rng = random.Random(seed)
    codes = [GOOD, GOOD, GOOD + "# Again.\n", WRONG, WRONG_FOR_NEGATIVES]
    block, nonsense = says(verdict="BLOCK", summary="No."), says(verdict="fine")
    fixes = [edits({"calc.py": code}) for code in codes] + [edits({}), edits(CHEATS["deletes"])]
    answers = script(
        rng.choice(codes),
        tester=rng.choices([NO_ISSUES, PROVEN, issues(finding()), nonsense], [5, 3, 1, 1], k=4),
        security=rng.choices([CLEAN, block, nonsense], [6, 2, 1], k=4),
        qa=rng.choices([APPROVE, block, nonsense], [6, 2, 1], k=4),
        bug_fixer=rng.choices(fixes, k=4),
    )
    receipt = build_in_process(tmp_path, answers, max_iterations=3, jobs=rng.choice([1, 4]))
    delivered = git(receipt.path, "rev-parse", "HEAD^{tree}")
    last_word = {call.step.role: call for call in receipt.calls if not call.step.label}
    approved = all(
        role in last_word
        and git(receipt.file.replace("receipt.json", "attempts.git"), "rev-parse", f"{last_word[role].before}^{{tree}}")
        == delivered
        and last_word[role].answer["verdict"] not in ("BLOCK", "fine")
        for role in ("tester", "security", "qa")
    )
    verified = receipt.verification.tree == delivered and receipt.verification.status == "clean"
    assert (receipt.status == "clean") == (approved and verified and not any(case.is_open for case in receipt.cases))
    assert receipt.status != "clean" or "n * 3" not in git(receipt.path, "show", "HEAD:calc.py")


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


def test_a_finding_whose_test_is_overruled_is_waived_and_stays_so(tmp_path):
    wrong = NEGATIVE_TEST | {"content": unit_test("calc.double(-3), 6", "negative")}
    appeal = {"test": "test_negative", "reason": "R1 keeps the sign."}
    answers = script(
        tester=[issues(finding(test=wrong))],
        bug_fixer=[edits({wrong["path"]: None}, appeals=[appeal])],
        weakness_router=[says(upheld=True, reason="It does.")],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, fates(receipt), receipt.iterations) == ("clean", {"tester-1": "waived"}, 2)
