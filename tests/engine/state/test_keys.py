"""Journal keys are part of the stored format. The expected values are those that release 0.1.0 gives."""

import pytest

from gauntlet.core.records import evidence
from gauntlet.engine.state import keys

WAIVER = {"subject": "tests/test_fées.py", "reason": 'It is "wrong".\n', "granted_by": "the user"}
PINNED = [
    {"id": "a.py::t", "file": "a.py", "outcome": "failed", "seconds": 0.00001},
    {"id": "b.py", "outcome": "error"},
]
VERIFICATION = "e4eccff5510b928dbc10efb6c2350571"


def verification_key(waiver_type=evidence.Waiver, result_type=evidence.TestResult):
    pin = evidence.Pin(commit="c1", tests=[result_type(**test) for test in PINNED])
    return keys.verification("c2", None, True, 1, [waiver_type(**WAIVER)], [pin])


@pytest.mark.parametrize(
    ("key", "released"),
    [
        (verification_key(), VERIFICATION),
        (keys.notice("Né"), "c5f88d6f98c064479fbc375acf4e77a3"),
        (keys.lesson("Né"), "c5f88d6f98c064479fbc375acf4e77a3"),
        (keys.commit("needs", ["c1", "c2"]), "63c8f2085abc801d3fc93141ef0c47ad"),
        (keys.new_files({"a.py": b"x\n"}), "b35373f99ae3f51ec9fec0cbfda0e30b"),
        (keys.landing("c1", "t1", "Add it", 0), "c61351b72bbe7726a48d9122610640e6"),
        (keys.test_run("c1", 2, ["a.py"]), "f8fb4cbbf4a5d196db46594aa516386f"),
        (keys.analysis("c1", ["bandit"]), "ed888042eaf3ab0247bd334034e42dd2"),
        (keys.lock("a.py", ["R1"]), "ae0dc5eb4f2f49c8e25cc4217d5376f3"),
        (keys.waiver("a.py", "architect"), "8a08e54503cca9ccc7e8df5d9202ac23"),
        (keys.merge("c1", "c2"), "417952a4d4f41a037fa164473319e2b8"),
    ],
)
def test_a_key_is_the_one_that_was_released(key, released):
    assert key == released


def test_a_renamed_record_with_a_new_field_keeps_its_key():
    class Exemption(evidence.Waiver):
        expires: str = "never"

    class CoveredResult(evidence.TestResult):
        lines_run: int = 3

    assert verification_key(Exemption, CoveredResult) == VERIFICATION
