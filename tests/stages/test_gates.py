import pytest

from support.loop import (
    APPROVE,
    CLEAN,
    PROJECT,
    build_in_process,
    edits,
    fates,
    finding,
    says,
    script,
    steps,
    unit_test,
)


@pytest.mark.slow
def test_blind_tests_go_to_the_fixer(tmp_path, prompts):
    blind = PROJECT | {"tests/test_calc.py": unit_test("calc.double(1), calc.double(1)")}
    answers = script(coder=[edits(blind)], tester__acceptance=[says(tests=[])], bug_fixer=[edits(PROJECT)])
    assert build_in_process(tmp_path, answers).status == "clean"
    assert "Verifier, R3" in prompts["bug_fixer#1"].text
    assert "R1 is unproven" in prompts["qa#2"].text


@pytest.mark.slow
def test_blocks_from_security_and_qa_go_to_one_fixer(tmp_path, prompts):
    answers = script(
        security=[says(verdict="BLOCK", findings=[finding("Input is trusted", severity="low")]), CLEAN],
        qa=[says(verdict="BLOCK", summary="There is no README."), APPROVE],
        bug_fixer=[edits({"README.md": "# calc\n"})],
    )
    receipt = build_in_process(tmp_path, answers)
    assert (receipt.status, steps(receipt).count("bug_fixer")) == ("clean", 1)
    assert "Input is trusted" in prompts["bug_fixer#1"].text
    assert "There is no README." in prompts["bug_fixer#1"].text
    assert fates(receipt) == {"security-1": "fixed", "qa-1": "fixed"}
    second = prompts["security#2"].request.prompt
    assert "security-1" in second
    assert "+# calc" in second
    assert "+def double" not in second
