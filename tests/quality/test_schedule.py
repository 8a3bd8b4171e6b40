"""Rounds that run in parallel give the result that strict order would."""

from types import SimpleNamespace

import pytest

from support import git
from support.isolation import isolated_folder
from support.loop import (
    edits,
    finding,
    says,
    steps,
)
from support.rounds import adds, outcomes, run_rounds, with_rounds

pytestmark = pytest.mark.slow


def run_four_rounds(folder, jobs):
    """Run rounds a to d. A slow review undoes a, c is reviewed too, and d rewrites the file that b adds."""
    repo = with_rounds(folder, a="gate: soft\nreview: true", b="", c="review: true", d="")
    rounds = {"a": adds("a"), "b": adds("b"), "c": adds("c"), "d": [edits({"b.md": "d\n"})]}
    critical = says(verdict="APPROVE", findings=[finding("Loses data", severity="critical")]) | {"seconds": 1}
    receipt = run_rounds(repo, rounds, reviews={"a": critical}, jobs=jobs)
    return SimpleNamespace(repo=repo, receipt=receipt)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    with isolated_folder(tmp_path_factory) as folder:
        return run_four_rounds(folder, jobs=1)


@pytest.fixture(scope="module")
def parallel(tmp_path_factory):
    with isolated_folder(tmp_path_factory) as folder:
        return run_four_rounds(folder, jobs=8)


@pytest.fixture(params=["serial", "parallel"])
def run(request, serial, parallel):
    return serial if request.param == "serial" else parallel


def test_a_critical_finding_undoes_its_round_and_keeps_the_later_ones(run):
    assert outcomes(run.receipt) == {"a": "dropped", "b": "committed", "c": "committed", "d": "committed"}
    assert git(run.repo, "diff", "--name-only", "main", run.receipt.branch).split() == ["b.md", "c.md"]


def test_a_later_round_has_the_last_word_on_a_file(run):
    assert git(run.repo, "show", f"{run.receipt.branch}:b.md") == "d"


def test_the_verified_tree_is_the_branchs(run):
    assert run.receipt.status == "clean", run.receipt.reason
    assert run.receipt.tree == git(run.repo, "rev-parse", f"{run.receipt.branch}^{{tree}}")


def test_a_round_is_not_reviewed_again_when_one_before_it_is_undone(run):
    assert steps(run.receipt).count("reviewer:c") == 1


def test_one_job_runs_each_round_and_its_review_in_turn(serial):
    assert steps(serial.receipt) == ["round:a", "reviewer:a", "round:b", "round:c", "reviewer:c", "round:d"]


def test_rounds_that_would_pass_apart_are_gated_together(tmp_path):
    repo = with_rounds(tmp_path, {"factor.py": "TWO = 2\n"}, removes="", uses="gate: soft")
    uses_factor = "import factor\n\n\ndef double(n):\n    return n * factor.TWO\n"

    receipt = run_rounds(repo, {"removes": [edits({"factor.py": None})], "uses": [edits({"calc.py": uses_factor})]})

    assert outcomes(receipt) == {"removes": "committed", "uses": "dropped"}
