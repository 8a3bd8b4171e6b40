"""In the plugin's slash commands too, no option is dropped in silence."""

import pytest

from gauntlet.cli.plugin.engine import arguments_of
from gauntlet.core.status import GauntletError


@pytest.mark.parametrize("typed", ["Build a todo app --plan-only", "Build it --budget 5", "Build it --jobs=2"])
def test_the_plugin_refuses_options_after_the_request(typed):
    with pytest.raises(GauntletError, match="comes after the request"):
        arguments_of("pipeline", typed)


@pytest.mark.parametrize("typed", ["Add `--push`", "Add --push to the script", "Support --json", "Add --verbose"])
def test_the_plugin_takes_a_request_that_is_about_options(typed):
    assert arguments_of("pipeline", typed) == ["build", "--", typed]
