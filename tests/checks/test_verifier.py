"""What the verifier offers the loops beside its verdict."""

import asyncio

import pytest

from gauntlet.core.status import GauntletError
from gauntlet.verifier import is_lockfile, is_test_file

from support.verifier import (
    PYTEST,
    TESTS,
    UNITTEST,
    Subject,
    assert_clean,
    case,
    outcomes,
)


@pytest.mark.parametrize(
    "path", ["test_a.py", "a/conftest.py", "tests/data/a.md", "a_test.go", "src/a.spec.tsx", "src/__mocks__/a.js"]
)
def test_a_test_file_is_known_by_its_path(path):
    assert is_test_file(path)


@pytest.mark.parametrize(
    "path",
    [
        "contest.py",
        "api_spec.py",
        "spec/openapi.yaml",
        "tests/requirements.txt",
        "requirements/tests.txt",
        "test-plan.md",
    ],
)
def test_a_file_that_only_sounds_like_a_test_is_none(path):
    assert not is_test_file(path)


def test_a_lockfile_is_known_by_its_name():
    assert list(filter(is_lockfile, ["a/uv.lock", "go.sum", "go.mod", "lock.py"])) == ["a/uv.lock", "go.sum"]


@pytest.mark.parametrize("pattern", ["../report.xml", "reports/**.xml", "."])
def test_a_junit_pattern_must_lie_inside_the_project(tmp_path, pattern):
    with pytest.raises(GauntletError, match="inside the project"):
        Subject(tmp_path, PYTEST, junit_file=pattern).verifier()


FAILING_FILES = {
    "tests/test_a.py": "import missing\n",
    "tests/test_b.py": case("{}['key']"),
    "tests/proof.py": case("pass"),  # No runner collects a file of this name.
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "prefix"), [(PYTEST, TESTS), (UNITTEST, f"{TESTS}::Fees")], ids=["pytest", "unittest"]
)
def test_a_file_that_cannot_load_does_not_keep_other_tests_from_running(tmp_path, files, prefix):
    tests = Subject(tmp_path, files | FAILING_FILES).check().tests
    assert outcomes(tests)[f"{prefix}::test_fee"] == "passed"


@pytest.mark.slow
@pytest.mark.parametrize("files", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_chosen_files_run_alone_and_keep_their_exceptions(tmp_path, files):
    results = Subject(tmp_path, files | FAILING_FILES).run_files(*FAILING_FILES)
    assert outcomes(results) == {"tests/test_a.py": "error", "tests/test_b.py::Case::test_it": "failed"}
    assert [test.file for test in results] == ["tests/test_a.py", "tests/test_b.py"]
    assert "ModuleNotFoundError: No module named 'missing'" in results[0].message
    assert results[1].message.startswith("KeyError: 'key'")


@pytest.mark.slow
def test_a_project_in_a_subfolder_is_named_from_the_root(tmp_path):
    files = {f"tests/café app/{name}": text for name, text in PYTEST.items()} | {"test_other.py": case("1 / 0")}
    verdict = Subject(tmp_path, files, subfolder="tests/café app").verify()
    assert_clean(verdict)
    assert {test.file for test in verdict.tests} == {f"tests/café app/{TESTS}"}


@pytest.mark.slow
def test_the_test_command_is_described_with_the_time_that_it_last_took(tmp_path):
    subject = Subject(tmp_path, UNITTEST)
    subject.check()
    [command] = asyncio.run(subject.verifier().describe(subject.head))
    assert command.seconds > 0
