import pytest

from gauntlet import api

from support.loop import (
    options,
    script,
)

URL = "postgres://app:" + "k8Jq2mZx9Lw4" + "@db.internal:5432/shop"


@pytest.mark.slow
def test_a_setting_that_was_redacted_must_be_given_again(tmp_path):
    command = {"verify": {"test_command": f"DATABASE_URL={URL} python -m unittest"}}
    planning = api.Options(replay=options(tmp_path, script()).replay, settings=command, plan_only=True)
    workspace = api.build("Double numbers.", parent=tmp_path, options=planning).path
    with pytest.raises(api.GauntletError, match="Give that setting again"):
        api.resume(workspace)
    assert api.resume(workspace, options=api.Options(settings=command)).status == "clean"
