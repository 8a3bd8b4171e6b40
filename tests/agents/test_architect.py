"""What the Architect is told, and which of its plans are refused."""

import pytest

from gauntlet.agents.architect import Architect
from gauntlet.agents.base import InvalidAnswer

from support.loop import (
    accepting,
    build_in_process,
    edits,
    plan,
    script,
    task,
)


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([], "at least one"),
        ([task("T1"), task("T1")], "T1 is used twice"),
        ([task("T1", needs=["T9"])], "names T9"),
    ],
)
def test_a_plan_that_cannot_be_built_is_refused(tasks, message):
    with pytest.raises(InvalidAnswer, match=message):
        Architect().parse(plan()["answer"] | {"tasks": tasks})


@pytest.mark.slow
def test_a_c_program_is_verified_through_pytest_as_the_architect_is_told(tmp_path, prompts):
    files = {
        "Makefile": "test:\n\tcc -o calc calc.c\n\tpython -m pytest\n",
        "calc.c": "int twice(int n) {\n  return n * 2;\n}\n\nint main(void) {\n  return twice(4);\n}\n",
    }
    test = "import subprocess\n\n\ndef test_it():\n    assert subprocess.call('./calc') == 8\n"

    receipt = build_in_process(tmp_path, script(coder=[edits(files)], tester__acceptance=accepting(test)))

    assert "Makefile whose `test` target" in prompts["architect#1"].text
    assert receipt.status == "clean", receipt.reason
    killed_in = [probe.file for probe in receipt.verification.probes if probe.noticed]
    assert "calc.c" in killed_in
