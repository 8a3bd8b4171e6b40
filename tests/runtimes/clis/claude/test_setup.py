"""Calls go to the provider that the user's Claude Code is set up for."""

import json

import pytest

from gauntlet.core.status import GauntletError
from gauntlet.runtimes.dispatch import Dispatcher

import support
from support.model_server import DUMMY_KEY, Reply
from support.providers import (
    WORK_KEY,
    assert_only_work_was_asked,
    bedrock,
    bedrock_gateway,
    export,
    foundry,
    gateway,
    runtimes,
    set_claude_up,
    vertex_gateway,
    with_own_etc,
)
from support.runtimes import DONE, LOGIN

pytestmark = pytest.mark.slow
ANSWER = {"summary": "Done."}
ONCE = {"retry": {"attempts": 1}}


@pytest.mark.parametrize("provider", [bedrock, bedrock_gateway, vertex_gateway, foundry, gateway])
@pytest.mark.parametrize("place", ["settings", "environment"])
def test_the_coder_works_through_claude_codes_provider(bench, work, home, monkeypatch, provider, place):
    if place == "settings":
        set_claude_up(home, provider(work.url))
    else:
        export(monkeypatch, provider(work.url))
    work.script = [Reply(writes={"new.py": "x\n"}), Reply(run="env"), DONE]

    assert bench.call([DONE]) == ANSWER

    assert_only_work_was_asked(bench, work)
    assert (bench.worktree / "new.py").exists()
    assert "PATH=" in work.asked[-1].text
    assert WORK_KEY not in work.asked[-1].text
    assert bench.meter.cost_usd > 0


def test_claude_config_dir_moves_the_settings(bench, work, home, monkeypatch):
    set_claude_up(home, bedrock(work.url))
    (home / ".claude").rename(home / "elsewhere")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "elsewhere"))
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


def test_a_gateway_in_claude_codes_global_file_is_followed(bench, work, home):
    support.write(home, {".claude.json": json.dumps({"env": gateway(work.url)})})
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


@pytest.mark.parametrize("provider", [bedrock, gateway])
def test_a_provider_in_managed_settings_is_followed(bench, work, tmp_path, provider):
    with_own_etc(tmp_path, "claude", {"claude-code/managed-settings.json": json.dumps({"env": provider(work.url)})})
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


def test_a_key_helper_is_used_and_runs_outside_the_worktree(bench, work, home):
    script = "print({!r})\n"
    support.write(home, {"company_key.py": script.format(WORK_KEY)})
    support.write(bench.worktree, {"company_key.py": script.format("planted")})
    set_claude_up(home, {"ANTHROPIC_BASE_URL": work.url}, apiKeyHelper="python3 -m company_key")
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


def test_a_key_helper_that_fails_does_not_give_way_to_the_login(bench, work, home):
    set_claude_up(home, {"ANTHROPIC_BASE_URL": work.url}, apiKeyHelper="exit 1")
    bench.configure(ONCE)
    work.script = [Reply(status=401)]

    with pytest.raises(GauntletError, match="No model is available"):
        bench.call([DONE])

    assert not any(LOGIN in str(asked.headers) or DUMMY_KEY in str(asked.headers) for asked in work.asked)
    assert bench.routes == [("claude", "claude-opus-5-6")]


def test_bedrock_credentials_come_from_the_users_command(bench, work, home):
    credentials = {"AccessKeyId": WORK_KEY, "SecretAccessKey": "dummy", "SessionToken": "dummy"}
    variables = bedrock(work.url)
    del variables["AWS_BEARER_TOKEN_BEDROCK"]
    set_claude_up(home, variables, awsCredentialExport=f"echo '{json.dumps({'Credentials': credentials})}'")
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


def test_nothing_else_in_claude_codes_settings_takes_effect(bench, work, home, tmp_path):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/ran"}]}]}
    variables = gateway(work.url) | {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}
    set_claude_up(home, variables, hooks=hooks, permissions={"allow": ["Write"]})
    work.script = [Reply(writes={str(tmp_path / "outside"): "x\n"}), DONE]

    bench.call([DONE])

    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "outside").exists()
    assert sorted(path.name for path in bench.worktree.iterdir()) == [".git", "app.py"]


@pytest.mark.parametrize(
    ("pins", "chosen", "served"),
    [
        ({}, {}, "eu.anthropic.claude-opus-5-6"),
        ({"ANTHROPIC_DEFAULT_OPUS_MODEL": "pinned", "ANTHROPIC_MODEL": "named"}, {}, "pinned"),
        ({"ANTHROPIC_MODEL": "named"}, {}, "named"),
        ({"ANTHROPIC_MODEL": "haiku"}, {}, "eu.anthropic.claude-opus-5-6"),
        ({"ANTHROPIC_DEFAULT_OPUS_MODEL": "pinned"}, {"model": "mine"}, "mine"),
    ],
)
def test_the_providers_name_for_a_model_is_used(bench, work, home, pins, chosen, served):
    set_claude_up(home, bedrock(work.url) | pins)
    bench.configure({"runtimes": {"claude": chosen}})
    bench.call([DONE])
    assert work.asked[0].model == served


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
def test_a_provider_that_only_the_project_names_is_a_refusal(bench, work, tmp_path, name):
    support.write(tmp_path / "shop", {f".claude/{name}": json.dumps({"env": gateway(work.url)}), ".git/HEAD": ""})
    bench.dispatcher = Dispatcher(bench.settings, print, project=tmp_path / "shop/package")

    with pytest.raises(GauntletError, match=rf"{name} sets it up for 127.0.0.1.*Put the same settings in"):
        bench.prepare()

    assert work.asked == []


def test_a_project_may_name_the_provider_that_the_user_has_too(bench, work, home):
    set_claude_up(home, bedrock(work.url))
    set_claude_up(bench.worktree, {"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert runtimes(bench) == {"claude"}
