"""The settings that a resumed run keeps."""

import pytest

from gauntlet import api

from support.loop import (
    saved,
    script,
)


@pytest.mark.slow
def test_a_setting_that_was_redacted_must_be_given_again(tmp_path):
    url = "postgres://app:" + "k8Jq2mZx9Lw4" + "@db.internal:5432/shop"
    settings = {"verify": {"test_command": f"DATABASE_URL={url} python -m unittest"}}
    planning = api.Options(replay=saved(tmp_path, script()), settings=settings, plan_only=True)
    workspace = api.build("Double numbers.", parent=tmp_path, options=planning).path

    with pytest.raises(api.GauntletError, match="Give that setting again"):
        api.resume(workspace)

    receipt = api.resume(workspace, options=api.Options(settings=settings))
    assert receipt.status == "clean", receipt.reason
