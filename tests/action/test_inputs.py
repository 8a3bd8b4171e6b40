"""The Action adds options of its own, which must neither clash with the workflow's `args` nor hide an input."""

import json

import pytest

from support import git, repository, write
from support.action import event, pull_request, run_action
from support.delivery import CALC, build_script

pytestmark = pytest.mark.slow


def test_a_base_in_args_takes_the_place_of_the_pull_requests(tmp_path):
    checkout, _ = pull_request(tmp_path, CALC, {"TODO": ""})
    ended = run_action(checkout, event(checkout), args="--base HEAD")
    assert ended.json_at("receipt")["base"] == git(checkout, "rev-parse", "HEAD")


def test_args_may_give_the_requirements(tmp_path):
    write(tmp_path, {"script.json": json.dumps(build_script()), "spec.md": "Add two numbers"})
    args = "--replay ../script.json --requirements-file ../spec.md --plan-only"
    ended = run_action(repository(tmp_path / "checkout", CALC), command="build", args=args)
    assert ended.status == "paused", ended.reason


def test_settings_in_both_the_input_and_args_are_refused(tmp_path):
    ended = run_action(repository(tmp_path / "checkout", CALC), config="one.json", args="--config other.json")
    assert ended.reason.startswith("--config is given more than once")


def test_an_input_with_no_effect_gets_a_warning(tmp_path):
    ended = run_action(repository(tmp_path / "checkout", CALC), **{"requirements-file": "spec.md"})
    assert "::warning title=Gauntlet::The `requirements-file` input has no effect on verify." in ended.log
