import random
import subprocess
import sys

import pytest

from gauntlet import api
from gauntlet.delivery.artifacts import ARTIFACTS

from support import gauntlet, git, snapshot, write
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    CLEAN,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    OWN_TEST,
    PROJECT,
    WRONG,
    WRONG_FOR_NEGATIVES,
    build,
    build_in_process,
    edits,
    existing,
    finding,
    issues,
    options,
    plan,
    saved,
    says,
    script,
    subjects,
    unit_test,
)

PROVEN = issues(finding(test=NEGATIVE_TEST))


def refactoring(files, tests=(NEGATIVE_TEST,), **planned):
    return script(
        refactor_architect=[plan(**planned)],
        coder=[edits(files)],
        tester__acceptance=[says(tests=list(tests))],
        bug_fixer=[edits({})],
    )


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


def test_a_build_ends_as_a_repository_with_its_code_and_artifacts(tmp_path):
    own_tasks = PROJECT | {"tasks/queue.txt": "the project's own\n"}
    notes = says(verdict="APPROVE_WITH_NOTES", notes=["Consider floats."])
    ended = build(tmp_path, script(coder=[edits(own_tasks, commit_subject="Add double")], qa=[notes]))
    workspace = tmp_path / "workspace/calc"
    assert (ended.code, ended["status"], ended["calls"], ended["iterations"]) == (0, "clean", 6, 1)
    assert (ended["path"], ended["branch"], ended["cost_usd"]) == (str(workspace), "main", 0)
    assert ended["commit"] == git(workspace, "rev-parse", "HEAD")
    assert subjects(workspace) == ["Start the project", "Add double", "Add acceptance tests"]
    assert git(workspace, "status", "--porcelain") == git(workspace, "fsck", "--no-dangling") == ""
    assert git(workspace, "ls-files", "tasks") == "tasks/queue.txt"
    assert all((workspace / "tasks" / name).exists() for name in ARTIFACTS)
    assert "Consider floats" in (workspace / "tasks/qa_report.md").read_text()
    assert ended.receipt["trace"][0]["tests"] == ["tests/test_accept.py::Test::test_four"]
    assert (
        subprocess.check_output([sys.executable, "-c", "import calc; print(calc.double(21))"], cwd=workspace) == b"42\n"
    )


@pytest.mark.slow
def test_a_project_with_no_tests_is_never_clean(tmp_path):
    answers = script(coder=[edits({"calc.py": GOOD})], tester__acceptance=[says(tests=[])], bug_fixer=[edits({})])
    assert build_in_process(tmp_path, answers).status == "not_reviewed"


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_bug_fix_lands_on_a_new_branch_and_leaves_the_checkout_alone(tmp_path):
    repo = existing(tmp_path, {"calc.py": WRONG_FOR_NEGATIVES})
    write(repo, {"draft.txt": "Mine"})
    write(tmp_path, {"goal.md": "\ufeffKeep the sign, café.\r\n"})
    before, answers = snapshot(repo), refactoring({"calc.py": GOOD}, changes_behaviour=True)
    ended = gauntlet(
        "refactor", repo, "--requirements-file", "goal.md", "--replay", saved(tmp_path, answers), cwd=tmp_path
    )
    assert (ended["status"], ended["branch"]) == ("clean", "gauntlet/keep-sign-cafe")
    assert ended.receipt["requirements"] == "Keep the sign, café."
    assert git(repo, "show", f"{ended['branch']}:calc.py") == GOOD.strip()
    assert snapshot(repo) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "status", "said"),
    [
        (refactoring({}), "failed", "Nothing was changed"),
        (refactoring({"calc.py": GOOD + "# Tidy.\n"}, changes_behaviour=True), "not_reviewed", "failed at the base"),
        (refactoring({"calc.py": GOOD + "# Tidy.\n"}, changes_behaviour=False), "clean", "All four gates"),
        (refactoring({"calc.py": WRONG, "tests/test_calc.py": OWN_TEST.replace("10", "15")}, []), "failed", "R4"),
    ],
    ids=["nothing changed", "a feature that no test shows", "a pure refactoring", "a bent test"],
)
def test_what_a_refactor_must_show(tmp_path, answers, status, said):
    receipt = api.refactor(existing(tmp_path), "Change it", options=options(tmp_path, answers))
    assert (receipt.status, said in receipt.reason) == (status, True), receipt.reason


@pytest.mark.slow
@pytest.mark.parametrize("allow_red", [False, True])
def test_a_test_that_is_red_at_the_base_must_pass_unless_it_is_excused(tmp_path, allow_red):
    repo = existing(tmp_path, {"tests/test_red.py": unit_test("calc.double(1), 3", "red")})
    answers = refactoring({"calc.py": GOOD + "# Tidy.\n"})
    receipt = api.refactor(repo, "Tidy it", allow_red=allow_red, options=options(tmp_path, answers))
    warned = any("begin again with --allow-red" in notice for notice in receipt.notices)
    assert (receipt.status, warned) == (("clean", False) if allow_red else ("failed", True))


@pytest.mark.slow
def test_a_workspace_passes_on_its_requirements_locks_and_rules_and_superseded_tests_are_waived(tmp_path, prompts):
    workspace = build_in_process(tmp_path, script(), requirements="Double the price of stock orders.").path
    tripled = {
        "calc.py": WRONG,
        "tests/test_calc.py": OWN_TEST.replace("10", "15"),
        ACCEPTANCE_TEST["path"]: unit_test("calc.double(4), 12", "four"),
    }
    new_test = [{"path": "tests/test_triple.py", "content": unit_test("calc.double(2), 6", "triple"), "covers": ["R1"]}]
    unwaived = api.refactor(workspace, "Triple it", options=options(tmp_path, refactoring(tripled, new_test)))
    assert (unwaived.status, unwaived.changes[0].undone) == ("failed", [ACCEPTANCE_TEST["path"]])
    assert "Double the price of stock orders." in prompts["refactor_architect#1"].text
    assert "# Trading rules" in prompts["refactor_architect#1"].request.system

    superseded = [{"test": name, "reason": "It triples now."} for name in ("test_four", "test_five")]
    answers = refactoring(tripled, new_test, supersedes=superseded, changes_behaviour=True)
    receipt = api.refactor(workspace, "Triple it", options=options(tmp_path, answers))
    assert (receipt.status, [each.subject for each in receipt.waivers]) == ("clean", ["test_four", "test_five"])
