import pytest

from gauntlet import api

from support import git
from support.loop import (
    APPROVE,
    edits,
    existing,
    finding,
    options,
    says,
    steps,
)

ROUND = "---\ncommit_message_prefix: 'chore: '\n{}\n---\nTidy the café.\n"


def with_rounds(folder, files=None, **rounds):
    """Rounds of the project's own, which have no analyzers to install."""
    return existing(
        folder, {f".claude/rounds/{name}.md": ROUND.format(more) for name, more in rounds.items()} | (files or {})
    )


def run(repo, answers, rounds=None, jobs=4, allow_red=False, start_from=None, **verify):
    """`answers` maps a round, or `reviewer:NAME`, to its entries."""
    keyed = {key if ":" in key else f"round:{key}": entries for key, entries in answers.items()}
    chosen = rounds or [key for key in answers if ":" not in key]
    settings = options(
        repo.parent, keyed | {"reviewer": [APPROVE]}, jobs=jobs, quality={"rounds": chosen}, verify=verify
    )
    return api.quality(repo, allow_red=allow_red, start_from=start_from, options=settings)


def outcomes(receipt):
    return {result.name: result.outcome for result in receipt.rounds}


def adds(name):
    return [edits({f"{name}.md": f"{name}\n"}, f"Explain {name}.")]


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 8])
def test_a_critical_review_undoes_its_round_under_later_ones_and_jobs_change_nothing(tmp_path, jobs):
    repo = with_rounds(tmp_path, a="gate: soft\nreview: true", b="", c="review: true", d="")
    critical = says(verdict="APPROVE", findings=[finding("Loses data", severity="critical")]) | {"seconds": 1}
    answers = {name: adds(name) for name in "abc"} | {"d": [edits({"b.md": "d\n"})], "reviewer:a": [critical]}
    receipt = run(repo, answers, jobs=jobs)
    assert outcomes(receipt) == {"a": "dropped", "b": "committed", "c": "committed", "d": "committed"}
    assert git(repo, "diff", "--name-only", "main", receipt.branch).split() == ["b.md", "c.md"]
    assert git(repo, "show", f"{receipt.branch}:b.md") == "d"
    assert (receipt.status, receipt.tree) == ("clean", git(repo, "rev-parse", f"{receipt.branch}^{{tree}}"))
    assert steps(receipt).count("reviewer:c") == 1
    if jobs == 1:
        assert steps(receipt) == ["round:a", "reviewer:a", "round:b", "round:c", "reviewer:c", "round:d"]


@pytest.mark.slow
def test_rounds_that_are_sound_apart_are_gated_together(tmp_path):
    repo = with_rounds(tmp_path, {"factor.py": "TWO = 2\n"}, removes="", uses="gate: soft")
    using = "import factor\n\n\ndef double(n):\n    return n * factor.TWO\n"
    receipt = run(repo, {"removes": [edits({"factor.py": None})], "uses": [edits({"calc.py": using})]})
    assert outcomes(receipt) == {"removes": "committed", "uses": "dropped"}
