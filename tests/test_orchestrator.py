"""Whole builds and refactors: what they deliver, and when they may be called clean."""

import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gauntlet import api
from gauntlet.delivery.artifacts import ARTIFACTS

from support import gauntlet, git, snapshot, write
from support.isolation import isolated_folder, recorded_prompts
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    CLEAN,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    OWN_TEST,
    PROJECT,
    PROVEN_BUG,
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
    waived,
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A build that is right first time. The project has a tasks/ folder of its own, and QA leaves a note."""
    files = PROJECT | {"tasks/queue.txt": "the project's own\n"}
    answers = script(
        coder=[edits(files, commit_subject="Add double")],
        qa=[says(verdict="APPROVE_WITH_NOTES", notes=["Consider floats."])],
    )
    with isolated_folder(tmp_path_factory) as folder:
        return SimpleNamespace(ended=build(folder, answers), workspace=folder / "workspace/calc")


def test_a_build_that_is_right_first_time_is_clean_after_one_iteration(built):
    assert built.ended["status"] == "clean", built.ended["reason"]
    assert built.ended.code == 0
    assert built.ended["iterations"] == 1
    assert built.ended["calls"] == 6
    assert built.ended["cost_usd"] == 0


def test_a_build_says_where_its_result_is(built):
    assert built.ended["path"] == str(built.workspace)
    assert built.ended["branch"] == "main"
    assert built.ended["commit"] == git(built.workspace, "rev-parse", "HEAD")


def test_a_build_leaves_a_sound_repository_with_a_commit_for_each_step(built):
    assert subjects(built.workspace) == ["Start the project", "Add double", "Add acceptance tests"]
    assert git(built.workspace, "status", "--porcelain") == ""
    assert git(built.workspace, "fsck", "--no-dangling") == ""


def test_a_builds_artifacts_are_written_under_tasks_and_kept_out_of_git(built):
    for name in ARTIFACTS:
        assert (built.workspace / "tasks" / name).exists()
    assert git(built.workspace, "ls-files", "tasks") == "tasks/queue.txt"


def test_the_notes_of_an_approval_are_kept(built):
    assert "Consider floats" in (built.workspace / "tasks/qa_report.md").read_text()


def test_a_requirement_is_traced_to_its_acceptance_test(built):
    assert built.ended.receipt["trace"][0]["tests"] == ["tests/test_accept.py::Test::test_four"]


def test_the_built_program_runs(built):
    program = "import calc; print(calc.double(21))"
    assert subprocess.check_output([sys.executable, "-B", "-c", program], cwd=built.workspace) == b"42\n"


@pytest.mark.slow
def test_a_project_with_no_tests_is_never_clean(tmp_path):
    answers = script(coder=[edits({"calc.py": GOOD})], tester__acceptance=[says(tests=[])], bug_fixer=[edits({})])
    receipt = build_in_process(tmp_path, answers)
    assert receipt.status == "not_reviewed", receipt.reason


def random_script(rng):
    """Return a script that mixes right and wrong code, cheating fixes, blocks and invalid answers."""
    codes = [GOOD, GOOD, GOOD + "# Again.\n", WRONG, WRONG_FOR_NEGATIVES]
    block = says(verdict="BLOCK", summary="No.")
    invalid = says(verdict="fine")
    fixes = [edits({"calc.py": code}) for code in codes]
    fixes += [edits({}), edits({NEGATIVE_TEST["path"]: None})]
    return script(
        rng.choice(codes),
        tester=rng.choices([NO_ISSUES, PROVEN_BUG, issues(finding()), invalid], [5, 3, 1, 1], k=4),
        security=rng.choices([CLEAN, block, invalid], [6, 2, 1], k=4),
        qa=rng.choices([APPROVE, block, invalid], [6, 2, 1], k=4),
        bug_fixer=rng.choices(fixes, k=4),
    )


def reviewer_passed(receipt, role, tree):
    """Return whether the reviewer's last call saw this tree and gave a valid answer that did not block it."""
    calls = [call for call in receipt.calls if call.step.role == role and not call.step.label]
    if not calls:
        return False
    attempts = Path(receipt.file).with_name("attempts.git")
    if git(attempts, "rev-parse", f"{calls[-1].before}^{{tree}}") != tree:
        return False
    return calls[-1].answer["verdict"] not in ("BLOCK", "fine")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_random_run_is_clean_exactly_when_all_four_gates_passed_the_delivered_tree(tmp_path, seed):
    rng = random.Random(seed)

    receipt = build_in_process(tmp_path, random_script(rng), max_iterations=3, jobs=rng.choice([1, 4]))

    delivered = git(receipt.path, "rev-parse", "HEAD^{tree}")
    conditions = {
        "the verifier saw it": receipt.verification.tree == delivered,
        "the verifier passed it": receipt.verification.status == "clean",
        "the Tester passed it": reviewer_passed(receipt, "tester", delivered),
        "Security passed it": reviewer_passed(receipt, "security", delivered),
        "QA passed it": reviewer_passed(receipt, "qa", delivered),
        "no finding is open": not any(tracked.is_open for tracked in receipt.cases),
    }
    unmet = [condition for condition, holds in conditions.items() if not holds]
    if receipt.status == "clean":
        assert unmet == []
        assert "n * 3" not in git(receipt.path, "show", "HEAD:calc.py")
    else:
        assert unmet, receipt.reason


TIDIED = {"calc.py": GOOD + "# Tidy.\n"}
TRIPLED = {"calc.py": WRONG, "tests/test_calc.py": OWN_TEST.replace("10", "15")}


def refactoring(files, tests=(NEGATIVE_TEST,), **planned):
    """Return the script of a refactor whose Coder writes `files`, and whose Bug Fixer does nothing."""
    return script(
        refactor_architect=[plan(**planned)],
        coder=[edits(files)],
        tester__acceptance=[says(tests=list(tests))],
        bug_fixer=[edits({})],
    )


@pytest.fixture(scope="module")
def bug_fix(tmp_path_factory):
    """A refactor that fixes a bug, in a checkout with an untracked file. Its goal has a BOM and a CRLF."""
    with isolated_folder(tmp_path_factory) as folder:
        repo = existing(folder, {"calc.py": WRONG_FOR_NEGATIVES})
        write(repo, {"draft.txt": "Mine"})
        write(folder, {"goal.md": "\ufeffKeep the sign, café.\r\n"})
        replay = saved(folder, refactoring({"calc.py": GOOD}, changes_behaviour=True))
        before = snapshot(repo)
        ended = gauntlet("refactor", repo, "--requirements-file", "goal.md", "--replay", replay, cwd=folder)
        return SimpleNamespace(repo=repo, before=before, ended=ended)


@pytest.mark.slow
def test_a_refactor_lands_on_a_branch_that_is_named_for_its_goal(bug_fix):
    assert bug_fix.ended["status"] == "clean", bug_fix.ended["reason"]
    assert bug_fix.ended["branch"] == "gauntlet/keep-sign-cafe"
    assert git(bug_fix.repo, "show", "gauntlet/keep-sign-cafe:calc.py") == GOOD.strip()


@pytest.mark.slow
def test_a_goal_is_read_without_its_bom_or_line_ending(bug_fix):
    assert bug_fix.ended.receipt["requirements"] == "Keep the sign, café."


@pytest.mark.slow
def test_a_refactor_leaves_the_checkout_alone(bug_fix):
    assert snapshot(bug_fix.repo) == bug_fix.before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "status", "reason"),
    [
        pytest.param(refactoring({}), "failed", "Nothing was changed", id="nothing changed"),
        pytest.param(
            refactoring(TIDIED, changes_behaviour=True),
            "not_reviewed",
            "failed at the base",
            id="a feature that no test shows",
        ),
        pytest.param(refactoring(TIDIED, changes_behaviour=False), "clean", "All four gates", id="a pure refactoring"),
        pytest.param(refactoring(TRIPLED, tests=[]), "failed", "R4", id="a test changed to fit wrong code"),
    ],
)
def test_a_refactor_is_clean_only_if_it_shows_its_change_and_keeps_the_old_tests(tmp_path, answers, status, reason):
    receipt = api.refactor(existing(tmp_path), "Change it", options=options(tmp_path, answers))
    assert receipt.status == status, receipt.reason
    assert reason in receipt.reason


def refactor_with_a_failing_test(folder, allow_red):
    repo = existing(folder, {"tests/test_red.py": unit_test("calc.double(1), 3", "red")})
    return api.refactor(repo, "Tidy it", allow_red=allow_red, options=options(folder, refactoring(TIDIED)))


@pytest.mark.slow
def test_a_test_that_fails_at_the_base_must_pass_at_the_end(tmp_path):
    receipt = refactor_with_a_failing_test(tmp_path, allow_red=False)
    assert receipt.status == "failed", receipt.reason
    assert "begin again with --allow-red" in "\n".join(receipt.notices)


@pytest.mark.slow
def test_allow_red_excuses_a_test_that_fails_at_the_base(tmp_path):
    receipt = refactor_with_a_failing_test(tmp_path, allow_red=True)
    assert receipt.status == "clean", receipt.reason
    assert "begin again with --allow-red" not in "\n".join(receipt.notices)


@pytest.fixture(scope="module")
def tripling(tmp_path_factory):
    """Two refactors of a trading project that Gauntlet built. Only the second plan supersedes the old tests."""
    files = TRIPLED | {ACCEPTANCE_TEST["path"]: unit_test("calc.double(4), 12", "four")}
    tests = [{"path": "tests/test_triple.py", "content": unit_test("calc.double(2), 6", "triple"), "covers": ["R1"]}]
    old_tests = [{"test": name, "reason": "It triples now."} for name in ("test_four", "test_five")]

    with isolated_folder(tmp_path_factory) as folder:
        workspace = build_in_process(folder, script(), requirements="Double the price of stock orders.").path
        with recorded_prompts() as prompts:
            first = api.refactor(workspace, "Triple it", options=options(folder, refactoring(files, tests)))
        superseding = refactoring(files, tests, supersedes=old_tests, changes_behaviour=True)
        second = api.refactor(workspace, "Triple it", options=options(folder, superseding))
        return SimpleNamespace(first=first, second=second, architect=prompts["refactor_architect#1"])


@pytest.mark.slow
def test_a_refactor_inherits_the_builds_locked_tests(tripling):
    assert tripling.first.status == "failed", tripling.first.reason
    assert tripling.first.changes[0].undone == [ACCEPTANCE_TEST["path"]]


@pytest.mark.slow
def test_a_refactor_inherits_the_builds_requirements_and_trading_rules(tripling):
    assert "Double the price of stock orders." in tripling.architect.text
    assert "# Trading rules" in tripling.architect.request.system


@pytest.mark.slow
def test_tests_that_a_new_requirement_supersedes_are_waived(tripling):
    assert tripling.second.status == "clean", tripling.second.reason
    assert waived(tripling.second) == ["test_four", "test_five"]
