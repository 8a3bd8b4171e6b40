"""A repository with projects in more than one language."""

import pytest

from support.verifier import NODE, UNITTEST, WRONG_FEES, Subject, assert_clean

pytestmark = pytest.mark.slow

BACKEND = {f"backend/{name}": text for name, text in {**UNITTEST, "requirements.txt": ""}.items()}
FRONTEND = {f"frontend/{name}": text for name, text in NODE.items()}


def test_each_project_of_a_repository_is_judged(tmp_path):
    verdict = Subject(tmp_path, BACKEND | FRONTEND).verify()
    assert_clean(verdict)
    assert {test.file for test in verdict.tests} == {"backend/tests/test_fees.py", "frontend/test/fees.test.js"}


def test_a_fault_in_one_project_blocks_only_there(tmp_path):
    subject = Subject(tmp_path, BACKEND | FRONTEND).change({"backend/fees.py": WRONG_FEES})
    [block] = subject.check(subject.base).blocks
    assert block.subject == "backend/tests/test_fees.py::Fees::test_fee"
