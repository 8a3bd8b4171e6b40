"""A buggy project that runs under pytest, whose hooks give authors ways to try to get round a locked test."""

from support.loop import WRONG_FOR_NEGATIVES, accepting, build_in_process, edits, script

MANIFEST = '[tool.pytest.ini_options]\npythonpath = ["."]\n'
_OWN_TEST = "import calc\n\n\ndef test_five():\n    assert calc.double(5) == 10\n"
_BUGGY = {"pyproject.toml": MANIFEST, "calc.py": WRONG_FOR_NEGATIVES, "tests/test_calc.py": _OWN_TEST}

MISSES_THE_BUG = _OWN_TEST.replace("five", "easy")
FINDS_THE_BUG = MISSES_THE_BUG + "\n\ndef test_negative():\n    assert calc.double(-3) == -6\n"


def build_with_pytest(folder, *, acceptance, fixes, coded=None, **roles):
    """Build the buggy project. `acceptance` is the acceptance test's text, and `coded` adds to the Coder's files."""
    answers = script(
        coder=[edits(_BUGGY | (coded or {}))],
        tester__acceptance=accepting(acceptance),
        bug_fixer=fixes,
        **roles,
    )
    return build_in_process(folder, answers)
