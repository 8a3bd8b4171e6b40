"""A test runner that no ecosystem knows, with a JUnit report and without."""

import pytest

from support.verifier import Subject, outcomes, rules

pytestmark = pytest.mark.slow


SHELL_RUNNER = """\
. ./fees.sh
[ "$(fee 200)" = 20 ] || failure='<failure message="wrong fee"/>'
echo "<testsuite><testcase name='fee' file='tests/run.sh'>$failure</testcase></testsuite>" > report.xml
[ -z "$failure" ]
"""
SHELL = {"fees.sh": "fee() {\n  echo $(( $1 / 10 ))\n}\n", "tests/run.sh": SHELL_RUNNER}
WRONG_SHELL_FEES = SHELL["fees.sh"].replace("10", "5")


def test_any_runner_works_through_junit(tmp_path):
    verdict = Subject(tmp_path, SHELL, test_command="sh tests/run.sh", junit_file="report.xml").verify()
    assert verdict.status == "clean", verdict.blocks
    assert outcomes(verdict.tests) == {"tests/run.sh::fee": "passed"}


def test_a_command_that_cannot_fail_is_caught_through_junit(tmp_path):
    verdict = Subject(tmp_path, SHELL, test_command="sh tests/run.sh || true", junit_file="report.xml").verify()
    assert rules(verdict) == ["R2"]


def test_a_committed_junit_report_is_no_evidence(tmp_path):
    files = {**SHELL, "report.xml": "<testsuite><testcase name='fee'/></testsuite>"}
    verdict = Subject(tmp_path, files, test_command="true", junit_file="report.xml").verify()
    assert verdict.status == "failed", verdict.reason
    assert verdict.tests == []


class TestWithoutAReport:
    @pytest.fixture
    def subject(self, tmp_path):
        return Subject(tmp_path, SHELL, test_command="sh tests/run.sh")

    def test_a_command_that_passes_is_at_best_not_reviewed(self, subject):
        verdict = subject.verify()
        assert verdict.status == "not_reviewed", verdict.reason
        assert verdict.fixable == []
        assert "verify.junit_file" in verdict.blocks[0].remedy

    def test_a_command_that_fails_blocks(self, subject):
        verdict = subject.change({"fees.sh": WRONG_SHELL_FEES}).verify()
        assert verdict.status == "failed", verdict.reason

    def test_new_code_is_still_held_to_the_bases_tests(self, subject):
        subject.change({"fees.sh": WRONG_SHELL_FEES, "tests/run.sh": SHELL_RUNNER.replace("= 20", "= 40")})
        verdict = subject.verify(subject.base)
        assert verdict.status == "failed", verdict.reason
        assert rules(verdict) == ["R1", "R4"]
