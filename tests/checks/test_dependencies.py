"""Equipping an author with a project's dependencies."""

import pytest

from support.verifier import (
    NODE,
    PYTEST,
    Subject,
)

pytestmark = pytest.mark.slow


def test_an_author_can_run_the_tests_and_use_but_not_edit_the_packages_asked_for(tmp_path):
    steps = [
        "python -m pytest -q",
        "python -c 'import six'",
        "node -e 'require(\"ms\")'",
        "touch new.txt",
        "! touch node_modules/ms/index.js",
    ]
    done = Subject(tmp_path, {**PYTEST, **NODE}).shell(" && ".join(steps), "pypi:six>=1", "npm:ms@2.1.1")
    assert done.exit_code == 0, done.output


def test_an_option_or_a_path_is_not_installed_as_a_package(tmp_path):
    subject = Subject(tmp_path, PYTEST)
    done = subject.shell("python -c 'import six'", "pypi:--pre", "pypi:six>=1", "npm:../x")
    assert done.exit_code == 0, done.output
    assert subject.progress("Not installing") == [
        "Not installing pypi:--pre: give pypi:NAME or npm:NAME.",
        "Not installing npm:../x: give pypi:NAME or npm:NAME.",
    ]


def test_a_failed_install_leaves_the_author_what_there_is(tmp_path):
    subject = Subject(tmp_path, PYTEST)
    done = subject.shell("python -m pytest -q", "pypi:six==0.0.0")
    assert done.exit_code == 0, done.output
    assert subject.progress("Could not install"), subject.shown
