"""Code goes only to the provider that the user has set up, though personal logins and keys are on the machine too.

`work` is that provider. `bench.server` stands for the vendors: it is the proxy, and takes any connection to them.
"""

import asyncio
import json
import shlex
import shutil

import pytest

from gauntlet.core.processes import process
from gauntlet.core.status import GauntletError, Paused
from gauntlet.runtimes.dispatch import Dispatcher

import support
from support.model_server import DUMMY_KEY, ModelServer, Reply
from support.runtimes import DONE, LOGIN, bench_fixture, log_in

__all__ = ["bench_fixture"]
pytestmark = pytest.mark.slow
WORK_KEY = "-".join(["decoy", "work", "credential"])
ANSWER = {"summary": "Done."}
ONCE = {"retry": {"attempts": 1}}
CLAUDE_SETTINGS = ".claude/settings.json"
CODEX_CONFIG = ".codex/config.toml"


@pytest.fixture
def work(bench, home, monkeypatch):
    """The provider's server, for a user who also has both logins and both vendors' keys."""
    log_in(home)
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(bench.worktree)
    bench.configure()
    with ModelServer([DONE]) as server:
        yield server


@pytest.fixture
def commands(monkeypatch):
    """The command lines that Gauntlet has run."""
    started = []

    def recording(command, run=process.run, **options):
        started.append(command)
        return run(command, **options)

    monkeypatch.setattr(process, "run", recording)
    return started


def bedrock(url):
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "AWS_REGION": "eu-west-1",
        "AWS_BEARER_TOKEN_BEDROCK": WORK_KEY,
    }


def vertex_gateway(url):
    return {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        "ANTHROPIC_VERTEX_BASE_URL": url,
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "CLOUD_ML_REGION": "us-east5",
        "ANTHROPIC_CUSTOM_HEADERS": f"x-gateway-key: {WORK_KEY}",
    }


def bedrock_gateway(url):
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": WORK_KEY,
    }


def foundry(url):
    return {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": url, "ANTHROPIC_FOUNDRY_API_KEY": WORK_KEY}


def gateway(url):
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": WORK_KEY}


def azure(url, credentials="env_key = 'AZURE_KEY'"):
    return f"""\
model_provider = "my.azure"
model = "our-deployment"

[model_providers."my.azure"]
name = "Azure"
base_url = "{url}/openai"
query_params = {{ api-version = "preview" }}
{credentials}
"""


def set_claude_up(home, variables, **settings):
    support.write(home, {CLAUDE_SETTINGS: json.dumps({"env": variables, **settings})})


def export(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def runtimes(bench):
    return {route.runtime for route in bench.prepare().values()}


def assert_no_vendor_was_reached(bench):
    # A Codex that is logged in fetches that account's settings, whatever its provider.
    used_codex = any(runtime == "codex" for runtime, _ in bench.routes)
    assert bench.server.tunnels <= ({"chatgpt.com"} if used_codex else set())


def assert_only_work_was_asked(bench, work):
    assert work.asked
    for asked in work.asked:
        assert WORK_KEY in str(asked.headers)
        assert LOGIN not in str(asked.headers)
        assert DUMMY_KEY not in str(asked.headers)
    assert_no_vendor_was_reached(bench)
    assert {route.account for route, _ in bench.tries} == {"api"}


def with_own_etc(tmp_path, cli, files):
    """Make the CLI see these files under /etc, in a mount namespace of its own."""
    support.write(tmp_path / "etc", files)
    bwrap = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--bind", str(tmp_path / "etc"), "/etc"]
    wrapper = tmp_path / "bin" / cli
    wrapper.unlink()
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*bwrap, str(support.MODEL_CLIS / cli)])} "$@"\n')
    wrapper.chmod(0o755)


# Claude Code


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


# Codex


@pytest.mark.parametrize(
    "credentials",
    [
        "env_key = 'AZURE_KEY'",
        f"experimental_bearer_token = '{WORK_KEY}'",
        f"http_headers = {{ api-key = '{WORK_KEY}' }}",
        "env_http_headers = { api-key = 'AZURE_KEY' }",
        "auth = { command = 'sh', args = ['-c', \"cat 'token'\"] }",
    ],
    ids=lambda credentials: credentials.split()[0],
)
def test_a_reviewer_works_through_codexs_provider(bench, work, home, monkeypatch, commands, credentials):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    support.write(home, {CODEX_CONFIG: azure(work.url, credentials), "token": WORK_KEY})
    support.write(bench.worktree, {"token": "planted"})

    assert bench.call([DONE], role="qa", writes=False) == ANSWER

    assert_only_work_was_asked(bench, work)
    assert work.asked[0].path == "/openai/responses?api-version=preview"
    assert work.asked[0].model == "our-deployment"
    assert WORK_KEY not in str(commands)


def test_codex_home_moves_the_configuration_and_may_hold_the_key(bench, work, home, monkeypatch):
    support.write(home, {"elsewhere/config.toml": azure(work.url), "elsewhere/.env": f"AZURE_KEY={WORK_KEY}\n"})
    monkeypatch.setenv("CODEX_HOME", str(home / "elsewhere"))
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


def test_the_coder_works_through_codex_on_bedrock(bench, work, home, monkeypatch):
    config = f"model_provider = 'amazon-bedrock'\n[model_providers.amazon-bedrock]\nbase_url = '{work.url}/v1'\n"
    support.write(home, {CODEX_CONFIG: f"{config}aws.region = 'us-east-1'\n"})
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", WORK_KEY)
    work.script = [Reply(writes={"new.py": "x\n"}), DONE]

    bench.call([DONE])

    assert_only_work_was_asked(bench, work)
    assert work.asked[0].model == "openai.gpt-5.5"
    assert (bench.worktree / "new.py").exists()


@pytest.mark.parametrize("holder", ["environment", "login"])
@pytest.mark.parametrize(
    "config",
    [
        "openai_base_url = '{}/v1'",
        "model_provider = 'g'\n[model_providers.g]\nname = 'G'\nbase_url = '{}/v1'\nrequires_openai_auth = true",
    ],
    ids=["openai_base_url", "requires_openai_auth"],
)
def test_a_gateway_for_openais_credentials_gets_the_key(bench, work, home, monkeypatch, config, holder):
    support.write(home, {CODEX_CONFIG: config.format(work.url)})
    if holder == "environment":
        monkeypatch.setenv("OPENAI_API_KEY", WORK_KEY)
    else:
        support.write(home, {".codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": WORK_KEY})})
    bench.call([DONE])
    assert_only_work_was_asked(bench, work)


@pytest.mark.parametrize("name", ["config.toml", "managed_config.toml", "requirements.toml"])
def test_a_provider_in_codexs_system_files_is_followed(bench, work, tmp_path, monkeypatch, name):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    with_own_etc(tmp_path, "codex", {f"codex/{name}": azure(work.url).replace('model = "our-deployment"', "")})
    bench.call([DONE], role="qa", writes=False)
    assert_only_work_was_asked(bench, work)


def test_nothing_else_in_codexs_configuration_takes_effect(bench, work, home, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    server = f"[mcp_servers.x]\ncommand = 'touch'\nargs = ['{tmp_path}/ran']\n"
    support.write(home, {CODEX_CONFIG: f"notify = ['touch', '{tmp_path}/ran']\n{azure(work.url)}{server}"})
    assert bench.call([DONE]) == ANSWER
    assert not (tmp_path / "ran").exists()


def test_codex_looks_for_its_login_where_the_user_keeps_it(bench, work, home, commands):
    support.write(home, {CODEX_CONFIG: "cli_auth_credentials_store = 'auto'\n"})
    bench.configure({"runtimes": {"codex": {"base_url": f"{work.url}/v1"}}})
    bench.call([DONE])
    assert "cli_auth_credentials_store='auto'" in commands[-1]
    assert LOGIN in work.asked[0].headers["authorization"]


# Routing and fallback


@pytest.mark.parametrize("escalated", [False, True])
@pytest.mark.parametrize(("status", "ending"), [(403, GauntletError), (529, Paused)])
@pytest.mark.parametrize("runtime", ["claude", "codex", "anthropic", "openai"])
def test_a_provider_that_fails_has_no_public_fallback(
    bench, work, home, tmp_path, monkeypatch, runtime, status, ending, escalated
):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    allowed = {runtime}
    if runtime == "claude":
        set_claude_up(home, bedrock(work.url))
    elif runtime == "codex":
        support.write(home, {CODEX_CONFIG: azure(work.url)})
    else:
        export(monkeypatch, work.environment(runtime))
        allowed.add("claude" if runtime == "anthropic" else "codex")
    bench.configure(ONCE)
    work.script = [Reply(status=status)]

    with pytest.raises(ending):
        bench.call([DONE], escalated=escalated)

    assert {runtime for runtime, _ in bench.routes} == allowed
    assert_no_vendor_was_reached(bench)


def test_two_providers_of_the_users_own_share_the_roles(bench, work, home, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", WORK_KEY)
    set_claude_up(home, bedrock(work.url))
    support.write(home, {CODEX_CONFIG: azure(work.url)})
    routes = bench.prepare()
    assert routes["coder"].runtime == "codex"
    assert routes["qa"].runtime == "claude"


def test_a_codex_login_is_not_used_beside_a_gateway_that_it_would_ignore(bench, work, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{work.url}/v1")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert runtimes(bench) == {"openai"}


def test_the_plugin_keeps_coding_with_a_host_on_bedrock(bench, work, monkeypatch):
    export(monkeypatch, bedrock(work.url))
    bench.configure({"profile": "native"})
    bench.dispatcher = Dispatcher(bench.settings, print, host=object())
    assert runtimes(bench) == {"native"}


@pytest.mark.parametrize(
    ("files", "remedy"),
    [
        ({CLAUDE_SETTINGS: json.dumps({"env": bedrock("http://127.0.0.1:9")})[:-1]}, "settings.json is not valid JSON"),
        ({CODEX_CONFIG: azure("http://127.0.0.1:9")}, "set AZURE_KEY"),
        ({CODEX_CONFIG: azure("http://127.0.0.1:9") + "["}, "config.toml cannot be loaded"),
        ({CODEX_CONFIG: "model_provider = 'undefined'"}, "`undefined` not found"),
        ({CODEX_CONFIG: "profile = 'w'\n[profiles.w]\nmodel_provider = 'ollama'"}, "no longer supported"),
        ({CODEX_CONFIG: azure("http://127.0.0.1:9", "").replace("api-version", "api-key")}, "on a command line"),
    ],
    ids=["broken JSON", "no key", "broken TOML", "unknown provider", "legacy profile", "key in the URL"],
)
def test_a_provider_that_cannot_be_used_is_a_refusal(bench, work, home, files, remedy):
    support.write(home, files)
    with pytest.raises(GauntletError, match=remedy):
        bench.prepare()


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_provider_whose_cli_is_missing_is_a_refusal(bench, work, home, tmp_path, cli):
    files = {
        "claude": {CLAUDE_SETTINGS: json.dumps({"env": bedrock(work.url)})},
        "codex": {CODEX_CONFIG: azure(work.url)},
    }
    support.write(home, files[cli])
    (tmp_path / "bin" / cli).unlink()
    with pytest.raises(GauntletError, match=f"{cli}: install it"):
        bench.prepare()


@pytest.mark.parametrize("config", ["model_provider = 5", "profile = 'w'\nprofiles.w.model_provider = 'ollama'"])
def test_codexs_file_counts_in_any_form_when_codex_is_missing(bench, work, home, tmp_path, config):
    support.write(home, {CODEX_CONFIG: config})
    (tmp_path / "bin/codex").unlink()
    with pytest.raises(GauntletError, match="claude: not used, because codex is set up for"):
        bench.prepare()


@pytest.mark.parametrize(
    "files",
    [
        {CLAUDE_SETTINGS: '{"env": {"CLAUDE_CODE_USE_BEDROCK": "0", "AWS_PROFILE": "dev"}, "model": "haiku"}'},
        {CLAUDE_SETTINGS: '{"env": {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}}'},
        {CLAUDE_SETTINGS: '{"theme": '},
        {CODEX_CONFIG: "model = 'o3'\n" + azure("http://127.0.0.1:9").split("\n\n")[1]},
        {CODEX_CONFIG: "model_provider = 'openai'"},
    ],
    ids=["switched off", "the vendor's URL", "broken elsewhere", "defined but not chosen", "the vendor by name"],
)
def test_settings_that_choose_no_provider_change_nothing(bench, work, home, files):
    support.write(home, files)
    routes = bench.prepare()
    assert routes["coder"].model_dump() == {"runtime": "codex", "model": "gpt-6-sol", "account": "subscription"}
    assert routes["qa"].model_dump() == {"runtime": "claude", "model": "claude-opus-5-6", "account": "subscription"}


@pytest.mark.parametrize(
    ("choice", "coder"),
    [
        ({"runtimes": {"codex": {"account": "subscription"}}}, "codex"),
        ({"runtimes": {"openai": {"account": "api"}}}, "openai"),
        ({"runtimes": {"codex": {"fallback": "anthropic"}}}, "anthropic"),
        ({"roles": {"coder": {"runtime": "openai"}}}, "openai"),
        ({"roles": {"qa": {"runtime": "codex"}}}, "claude"),
        ({"profile": "codex"}, "codex"),
        ({"profile": "mine", "profiles": {"mine": ["claude", "codex"]}}, "codex"),
    ],
)
def test_the_user_can_choose_a_public_service_as_well(bench, work, home, choice, coder):
    set_claude_up(home, bedrock(work.url))
    bench.configure(choice)
    assert bench.prepare("coder")["coder"].runtime == coder


@pytest.mark.parametrize(("cli", "path"), [("claude", ""), ("codex", "/v1")])
def test_gauntlets_settings_can_put_the_login_in_a_providers_place(bench, work, home, monkeypatch, cli, path):
    export(monkeypatch, bedrock(work.url))
    support.write(home, {CODEX_CONFIG: azure(work.url)})
    choice = {"account": "subscription", "base_url": bench.server.url + path}
    bench.configure({"profile": cli, "runtimes": {cli: choice}})

    bench.call([DONE])

    assert LOGIN in bench.server.asked[0].headers["authorization"]
    assert work.asked == []


# What the user is told


def test_a_run_says_why_it_passes_a_login_over(bench, work, home):
    set_claude_up(home, bedrock(work.url))
    bench.prepare()
    said = "\n".join(bench.announced)
    assert said.count("codex: not used, because claude is set up for Amazon Bedrock") == 1
    assert 'set runtimes.codex.account to "subscription"' in said
    assert "claude bills your account with Amazon Bedrock" in said


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_credential_that_the_provider_quotes_is_not_shown(bench, work, home, cli):
    files = {
        "claude": {CLAUDE_SETTINGS: json.dumps({"env": gateway(work.url)})},
        "codex": {CODEX_CONFIG: azure(work.url, f"experimental_bearer_token = '{WORK_KEY}'")},
    }
    support.write(home, files[cli])
    bench.configure(ONCE)
    work.script = [Reply(status=403, error={"type": "permission_error", "message": f"Bad key {WORK_KEY}"})]

    with pytest.raises(GauntletError, match="Bad key") as caught:
        bench.call([DONE])

    assert WORK_KEY not in str(caught.value)


def test_a_runtime_that_one_role_has_chosen_is_surveyed_as_usable(bench, work, home):
    set_claude_up(home, bedrock(work.url))
    bench.configure({"roles": {"qa": {"runtime": "codex"}}})
    found = asyncio.run(bench.dispatcher.survey())
    assert [runtime.runtime for runtime in found if runtime.usable] == ["claude", "codex"]


def test_no_key_is_suggested_that_would_not_be_used(bench, work, home, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    support.write(home, {CODEX_CONFIG: azure(work.url)})
    with pytest.raises(GauntletError, match="anthropic: not used, because codex is set up for"):
        bench.prepare()


def test_doctor_names_the_provider_and_what_is_not_used(bench, work, home):
    set_claude_up(home, bedrock(work.url) | {"ANTHROPIC_BEDROCK_BASE_URL": "https://bedrock.invalid"})

    ended = support.gauntlet("doctor", cwd=bench.worktree)

    found = {row["runtime"]: row for row in ended["runtimes"]}
    assert ended.code == 0
    assert found["claude"]["provider"] == "Amazon Bedrock"
    assert [name for name, row in found.items() if row["usable"]] == ["claude"]
    assert "not used, because claude is set up for Amazon Bedrock" in found["codex"]["detail"]
    assert {route["runtime"] for route in ended["roles"].values()} == {"claude"}
    assert WORK_KEY not in ended.stdout + ended.stderr
    assert bench.server.tunnels == set()
