"""Which runtime and model each role gets."""

import pytest

from gauntlet.runtimes.dispatch import Dispatcher

import support
from support.model_server import Reply
from support.runtimes import CLIS, DONE, log_in

pytestmark = pytest.mark.slow
CODING = ("coder", "bug_fixer")
KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")


def split(routes):
    return tuple({each.runtime for role, each in routes.items() if (role in CODING) == side} for side in (False, True))


@pytest.mark.parametrize(
    ("profile", "thinking", "coding"),
    [("mixed", "claude", "codex"), ("claude", "claude", "claude"), ("codex", "codex", "codex")],
)
def test_profiles(bench, profile, thinking, coding):
    bench.configure({"profile": profile})
    assert split(bench.prepare()) == ({thinking}, {coding})
    assert bench.server.asked == []


def test_the_api_profile_keeps_each_roles_vendor_and_tier(bench):
    bench.configure({"profile": "api", "roles": {"qa": {"runtime": "anthropic", "model": "mine"}}})
    routes = bench.prepare()
    assert split(routes) == ({"anthropic"}, {"openai"})
    models = [routes[role].model for role in ("architect", "weakness_router", "coder", "qa")]
    assert models == ["claude-opus-5-6", "claude-sonnet-5-6", "gpt-5.5", "mine"]


@pytest.mark.parametrize(("clis", "coding"), [(CLIS, "codex"), ([], "native")])
def test_the_host_takes_every_role_but_coding(bench, having, clis, coding):
    having(*clis, *KEYS)
    bench.configure({"profile": "native"})
    bench.dispatcher = Dispatcher(bench.settings, print, host=object())
    assert split(bench.prepare()) == ({"native"}, {coding})


@pytest.mark.parametrize(
    ("has", "runtime"), [("claude", "claude"), ("codex", "codex"), (KEYS[0], "anthropic"), (KEYS[1], "openai")]
)
def test_any_one_runtime_is_enough(bench, having, home, has, runtime):
    having(has)
    log_in(home)
    routes = bench.prepare()
    assert split(routes) == ({runtime}, {runtime})
    assert {route.account for route in routes.values()} == {"subscription" if has in CLIS else "api"}
    assert len(bench.announced) == 1


def test_a_broken_cli_gives_way_to_its_api(bench, tmp_path):
    scripts = {"dead": "#!/bin/sh\nexit 1\n", "old": '#!/bin/sh\n[ "$1" = --version ] && echo 0.1.0 || exit 2\n'}
    support.write(tmp_path, scripts)
    for name in scripts:
        (tmp_path / name).chmod(0o755)
    bench.configure(
        {"runtimes": {"claude": {"command": str(tmp_path / "dead")}, "codex": {"command": str(tmp_path / "old")}}}
    )

    assert split(bench.prepare()) == ({"anthropic"}, {"codex"})
    assert bench.call([DONE]) == {"summary": "Done."}

    assert [runtime for runtime, _ in bench.routes] == ["codex", "openai"]
    assert "exit code 2" in bench.announced[-1] and "bills the metered API key" in bench.announced[-1]


def test_escalation_takes_the_strong_model_or_else_the_other_provider(bench):
    bench.configure({"profile": "api"})
    bench.call(lambda asked: Reply(status=404) if "astra" in asked.model else DONE, escalated=True)
    bench.configure({"profile": "api", "runtimes": {"openai": {"strong_model": None}}})
    bench.call([DONE], escalated=True)
    assert bench.routes == [("openai", "gpt-6.3-astra"), ("openai", "gpt-5.5"), ("anthropic", "claude-fable-5-2")]
    assert bench.announced[-1].startswith("anthropic bills the metered API key")
