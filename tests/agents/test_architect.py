import pytest

from gauntlet.agents.architect import Architect
from gauntlet.agents.base import InvalidAnswer

from support.loop import (
    ACCEPTANCE_TEST,
    build_in_process,
    edits,
    plan,
    says,
    script,
    task,
)


@pytest.mark.slow
def test_a_c_program_is_verified_through_pytest_as_the_architect_is_told(tmp_path, prompts):
    files = {
        "Makefile": "test:\n\tcc -o calc calc.c\n\tpython -m pytest\n",
        "calc.c": "int twice(int n) {\n  return n * 2;\n}\n\nint main(void) {\n  return twice(4);\n}\n",
    }
    test = "import subprocess\n\n\ndef test_it():\n    assert subprocess.call('./calc') == 8\n"
    answers = script(coder=[edits(files)], tester__acceptance=[says(tests=[ACCEPTANCE_TEST | {"content": test}])])
    receipt = build_in_process(tmp_path, answers)
    assert "Makefile whose `test` target" in prompts["architect#1"].text
    assert receipt.status == "clean"
    assert any(probe.noticed and probe.file == "calc.c" for probe in receipt.verification.probes)


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        ([], "at least one"),
        ([task("T1"), task("T1")], "T1 is used twice"),
        ([task("T1", needs=["T9"])], "names T9"),
    ],
)
def test_a_plan_that_cannot_be_built_is_refused(tasks, said):
    with pytest.raises(InvalidAnswer, match=said):
        Architect().parse(plan()["answer"] | {"tasks": tasks})
