"""How the text after a slash command becomes Gauntlet's arguments."""

import pytest

from gauntlet.cli.plugin.engine import arguments_of
from gauntlet.core.status import GauntletError


@pytest.mark.parametrize(
    ("command", "typed", "words"),
    [
        ("pipeline", "", ["build"]),
        ("pipeline", "- it's a list\n- with --push", ["build", "--", "- it's a list\n- with --push"]),
        ("pipeline", '--name "my app" --push  Say "hi"', ["build", "--name", "my app", "--push", "--", 'Say "hi"']),
        ("pipeline", "--jobs=2 #1 app", ["build", "--jobs=2", "--", "#1 app"]),
        ("pipeline", r"--resume workspace\todo", ["build", "--resume", r"workspace\todo"]),
        ("refactor", "'a b' --allow-red Don't crash", ["refactor", "a b", "--allow-red", "--", "Don't crash"]),
        ("audit", ". --base main", ["audit", ".", "--base", "main"]),
        ("quality", '--rounds "a b" --dry-run', ["quality", "--rounds", "a b", "--dry-run"]),
    ],
)
def test_options_are_split_off_and_the_request_stays_as_typed(command, typed, words):
    assert arguments_of(command, typed) == words


@pytest.mark.parametrize(
    ("command", "typed", "said"),
    [("audit", '"my shop', "A quote is not closed")]
    + [("pipeline", typed, "is not a request") for typed in ("-h", "status", "--name it @spec.md")],
)
def test_a_slip_begins_no_run(command, typed, said):
    with pytest.raises(GauntletError, match=said):
        arguments_of(command, typed)
