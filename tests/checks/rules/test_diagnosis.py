"""What a block says when a failure's cause may lie outside the code."""

import pytest

from gauntlet.core.records.evidence import Waiver

from support import write
from support.verifier import (
    PYTEST,
    UNITTEST,
    Subject,
    case,
)

pytestmark = pytest.mark.slow


def test_an_ignored_file_that_a_test_misses_is_named(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, ".gitignore": ".env\n", "tests/test_env.py": case("open('.env').close()")})
    write(subject.repo, {".env": "MODE=1"})
    [block] = subject.check().blocks
    assert block.ignored_file == ".env"
    assert "--carry .env" in block.remedy


def test_the_sandbox_is_named_as_a_cause_and_no_waiver_excuses_it(tmp_path):
    write(tmp_path, {"outside/rates.txt": "10"})
    test = case(f"open({str(tmp_path / 'outside/rates.txt')!r}).close()")
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": test})
    excuse = Waiver(subject="test_it", reason="It was red.", granted_by="user", excuses_failure=True)
    [block] = subject.check(waivers=[excuse]).blocks
    assert block.sandbox
    assert "--allow-path" in block.remedy


def test_a_missing_program_that_the_user_named_is_theirs_to_mend(tmp_path):
    verdict = Subject(tmp_path, UNITTEST, test_command="no-such-runner").verify()
    assert verdict.status == "failed", verdict.reason
    [block] = verdict.blocks
    assert block.needs_user


def test_a_failed_setup_is_not_blamed_on_the_network_which_it_has(tmp_path):
    [block] = Subject(tmp_path, UNITTEST, setup_command="echo Could not resolve host; exit 1").check().blocks
    assert block.rule == "R5"
    assert not block.sandbox


def test_a_dependency_that_cannot_be_installed_is_named(tmp_path):
    [block] = Subject(tmp_path, {**PYTEST, "requirements.txt": "six==0.0.0\n"}).check().blocks
    assert block.rule == "R5"
    assert "six" in block.evidence
