"""How a project's commands are run: confined, bounded, set up and built."""

import asyncio
import uuid

import psutil
import pytest

from support.verifier import (
    FEES,
    PYTEST,
    TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    Subject,
    assert_clean,
    case,
    make,
    rules,
)

pytestmark = pytest.mark.slow


def unique_sleep():
    """An argument for `sleep` by which its process can be found."""
    return f"600.{uuid.uuid4().int}"


def sleepers(seconds):
    return [process for process in psutil.process_iter(["cmdline"]) if seconds in (process.info["cmdline"] or [])]


def test_cancelling_the_last_caller_ends_the_run(tmp_path):
    seconds = unique_sleep()
    subject = Subject(tmp_path, {"test_z.py": case(f"import subprocess\nsubprocess.run(['sleep', '{seconds}'])")})

    async def cancel():
        task = asyncio.create_task(subject.verifier().verify(subject.head))
        while not sleepers(seconds) and not task.done():
            await asyncio.sleep(0.1)
        assert task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        _, alive = psutil.wait_procs(sleepers(seconds), timeout=10)
        return alive

    assert asyncio.run(cancel()) == []


def test_a_hung_test_is_named_and_ended_with_its_children(tmp_path):
    seconds = unique_sleep()
    test = case(f"import subprocess\nsubprocess.run(['sleep', '{seconds}'], start_new_session=True)")
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_z.py": test}, timeout_seconds=5)
    verdict = subject.check()
    assert [(block.rule, block.subject) for block in verdict.blocks] == [
        ("R5", "test"),
        ("R1", "tests/test_z.py::Case::test_it"),
    ]
    assert not sleepers(seconds)


def test_flooding_output_is_capped(tmp_path):
    test = case("print('x' * 50_000_000)\nself.fail('y' * 1_000_000)")
    verdict = Subject(tmp_path, {**UNITTEST, "tests/test_z.py": test}).check()
    assert rules(verdict) == ["R1"]
    assert len(verdict.model_dump_json()) < 50_000


def test_setup_command_runs_in_each_tree_and_for_each_mutant(tmp_path):
    files = {"fees.py": FEES, TESTS: UNITTEST_TESTS.replace("from fees", "from built")}
    assert_clean(Subject(tmp_path, files, setup_command="cp fees.py built.py", sandbox=False).verify())


def test_tests_get_neither_our_interpreter_nor_a_writable_cache(tmp_path):
    test = """\
import importlib.util, os, pytest

def test_confined():
    assert importlib.util.find_spec("pydantic") is None
    assert os.environ["CI"] == "true"
    with pytest.raises(OSError):
        open(pytest.__file__, "a")
"""
    assert Subject(tmp_path, {"test_confined.py": test}).check().blocks == []


def test_the_second_try_with_a_build_starts_afresh(tmp_path):
    test = case("try:\n    open('made').close()\nfinally:\n    open('made', 'w').close()")
    files = {**UNITTEST, "tests/test_a.py": test, "Makefile": make(build="true")}
    assert rules(Subject(tmp_path, files).check()) == ["R1"]


MANIFEST_WITH_COMPUTED_VERSION = """\
[project]
name = "fees"
dynamic = ["version"]

[tool.setuptools]
py-modules = ["fees"]
dynamic = {version = {attr = "fees.__version__"}}
"""
VERSION_TEST = """\
import importlib.metadata

import fees


def test_version():
    assert importlib.metadata.version('fees') == fees.__version__
"""


def test_a_computed_version_follows_the_tree_though_the_project_is_not_built_each_time(tmp_path):
    files = {
        "pyproject.toml": MANIFEST_WITH_COMPUTED_VERSION,
        "fees.py": FEES + "__version__ = '1.5'\n",
        "tests/test_version.py": VERSION_TEST,
    }
    subject = Subject(tmp_path, PYTEST | files)
    same_version = subject.change({"notes.txt": ""}).head
    new_version = subject.change({"fees.py": FEES + "__version__ = '2.0'\n"}).head

    async def check_all(verifier):
        return [await verifier.check(commit) for commit in (subject.base, same_version, new_version)]

    for verdict in asyncio.run(check_all(subject.verifier())):
        assert verdict.count("passed") == 3, verdict.reason
