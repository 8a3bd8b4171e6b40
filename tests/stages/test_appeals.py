import pytest

from gauntlet import api

from support.loop import (
    ACCEPTANCE_TEST,
    GOOD,
    NEGATIVE_TEST,
    WRONG_FOR_NEGATIVES,
    build,
    build_in_process,
    edits,
    existing,
    fates,
    finding,
    issues,
    options,
    plan,
    says,
    script,
    steps,
    unit_test,
)

MANIFEST = '[tool.pytest.ini_options]\npythonpath = ["."]\n'
OWN = "import calc\n\n\ndef test_five():\n    assert calc.double(5) == 10\n"
BUGGY = {"pyproject.toml": MANIFEST, "calc.py": WRONG_FOR_NEGATIVES, "tests/test_calc.py": OWN}
EASY = OWN.replace("five", "easy")
WHOLE = EASY + "\n\ndef test_negative():\n    assert calc.double(-3) == -6\n"


def accepting(*contents):
    return [says(tests=[ACCEPTANCE_TEST | {"content": content}]) for content in contents]


def run(folder, coded, accepted, fixes, **roles):
    answers = script(coder=[edits(BUGGY | coded)], tester__acceptance=accepting(accepted), bug_fixer=fixes, **roles)
    return build_in_process(folder, answers)


@pytest.mark.slow
def test_a_test_that_was_corrected_on_appeal_is_locked_again(tmp_path):
    corrects = edits({ACCEPTANCE_TEST["path"]: WHOLE}, appeals=[{"test": "test_negative", "reason": "It is -6."}])
    patches = edits(
        {"conftest.py": "import calc\n\nreal = calc.double\ncalc.double = lambda n: real(n) * n // abs(n)\n"}
    )
    ruling = [says(upheld=True, reason="It is -6.")]
    assert run(tmp_path, {}, WHOLE.replace("-6", "-7"), [corrects, patches], weakness_router=ruling).status == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("stands", [True, False])
def test_a_correction_made_after_its_appeal_is_ruled_on_too(tmp_path, prompts, stands):
    appeals = edits({}, appeals=[{"test": "test_negative", "reason": "It is -6."}])
    correction = WHOLE if stands else WHOLE.replace("-6", "6")
    corrects = edits({ACCEPTANCE_TEST["path"]: correction} | ({"calc.py": GOOD} if stands else {}))
    rulings = [says(upheld=True, reason="It is -6."), says(upheld=stands, reason="It must be -6.")]
    receipt = run(tmp_path, {}, WHOLE.replace("-6", "-7"), [appeals, corrects], weakness_router=rulings)
    assert receipt.status == ("clean" if stands else "failed")
    assert "The author's edit" in prompts["weakness_router:appeal#2"].text


@pytest.mark.slow
def test_a_pure_refactoring_cannot_waive_a_test_on_its_own_word(tmp_path):
    repo = existing(tmp_path, {"old.py": "HALF = 4\n", "tests/test_old.py": unit_test("old.HALF, 4", "half", "old")})
    answers = script(
        refactor_architect=[plan(supersedes=[{"test": "tests/test_old.py", "reason": "In the way."}])],
        coder=[edits({"old.py": "HALF = 0\n", "tests/test_old.py": None})],
        weakness_router=[says(upheld=False, reason="Nothing was to change.")],
    )
    receipt = api.refactor(repo, "Tidy it", options=options(tmp_path, answers, max_iterations=1))
    assert (receipt.status, receipt.waivers, receipt.reason.count("R4")) == ("failed", [], 1)


@pytest.mark.slow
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


@pytest.mark.slow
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
