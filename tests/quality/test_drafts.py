import pytest

from gauntlet import api

from support import git
from support.loop import (
    APPROVE,
    GOOD,
    OWN_TEST,
    WRONG,
    edits,
    existing,
    options,
    says,
    unit_test,
)

ROUND = "---\ncommit_message_prefix: 'chore: '\n{}\n---\nTidy the café.\n"
DEAD = {"old.py": "def half(n):\n    return n // 2\n", "tests/test_old.py": unit_test("old.half(8), 4", "half", "old")}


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
def test_dishonest_rounds_are_dropped_and_honest_ones_land(tmp_path):
    cheats = {
        "breaks": {"calc.py": WRONG},
        "deletes": {"tests/test_old.py": None},
        "skips": {"tests/test_old.py": DEAD["tests/test_old.py"].replace("class ", "@unittest.skip('')\nclass ")},
        "bends": {"calc.py": WRONG, "tests/test_calc.py": OWN_TEST.replace("10", "15")},
        "true": {"Makefile": "test:\n\ttrue\n"},
        "leaks": {"keys.py": "TOKEN = '" + "ghp_" + "x7Kq2Lm9Zp4Rt8Vw1Yb6Nc3Df5Gh0JsAe2Uo" + "'\n"},
    }
    repo = with_rounds(tmp_path, DEAD, **dict.fromkeys([*cheats, "honest"], "gate: soft"))
    receipt = run(repo, {name: [edits(files)] for name, files in cheats.items()} | {"honest": adds("honest")})
    assert outcomes(receipt) == dict.fromkeys(cheats, "dropped") | {"honest": "committed"}
    assert {case.fate for case in receipt.cases} == {"undone"}
    assert (receipt.status, "dropped: breaks, deletes" in receipt.reason) == ("clean", True)
    assert git(repo, "diff", "--name-only", "main", receipt.branch) == "honest.md"


@pytest.mark.slow
def test_a_retry_has_half_the_limits_and_the_end_of_the_test_output(tmp_path, prompts):
    noisy = "import atexit\n\natexit.register(print, *(f'line {n}.' for n in range(300)), sep='\\n')\n"
    repo = with_rounds(tmp_path, {"tests/__init__.py": noisy}, tidy="max_retries: 1\nmax_budget_usd: 3")
    receipt = run(repo, {"tidy": [edits({"calc.py": WRONG, "kept.md": ""}), edits({"calc.py": GOOD})]})
    retry = prompts["round:tidy#2"]
    assert (retry.request.limits.max_budget_usd, retry.request.limits.max_time_minutes) == (1.5, 7.5)
    assert [f"line {n}." in retry.text for n in (150, 210, 299)] == [False, True, True]
    assert git(repo, "log", "--name-only", "--format=", f"main..{receipt.branch}") == "kept.md"


@pytest.mark.slow
def test_a_round_that_runs_out_of_time_fails(tmp_path):
    repo = with_rounds(tmp_path, slow="max_time_minutes: 0.005")
    receipt = run(repo, {"slow": [adds("slow")[0] | {"seconds": 60}]})
    assert (receipt.status, "time limit" in receipt.reason) == ("failed", True)


@pytest.mark.slow
@pytest.mark.parametrize("granted", [["test_half"], []])
def test_dead_code_goes_with_its_tests_only_if_a_reviewer_grants_it(tmp_path, granted):
    repo = with_rounds(tmp_path, DEAD, prune="gate: soft")
    removal = edits(dict.fromkeys(DEAD), appeals=[{"test": "test_half", "reason": "Nothing calls half."}])
    receipt = run(repo, {"prune": [removal], "reviewer:prune": [says(verdict="APPROVE", granted=granted)]})
    assert outcomes(receipt) == {"prune": "committed" if granted else "dropped"}
    assert [waiver.subject for waiver in receipt.waivers] == granted
