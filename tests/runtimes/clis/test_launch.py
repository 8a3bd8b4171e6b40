"""What a CLI is started with, and what it takes from the repository: nothing."""

import json

import pytest

import support
from support.model_server import DUMMY_KEY, Reply
from support.runtimes import CLIS, DECOY, DONE, only, proxied

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("client", CLIS)
def test_command_lines_are_short_and_hold_no_key(user, client, home, monkeypatch, started):
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    user.configure(only(client))
    long_text = "Say é. \udce9" * 10_000

    user.call([DONE], system=long_text, prompt=long_text)

    env = started[-1].env
    line = " ".join(started[-1].command)
    assert len(line) < 4000
    for secret in (DUMMY_KEY, env["GAUNTLET_TOOLS_TOKEN"]):
        assert secret not in line
    for mangled_by_windows in ('"', "%", "\n"):
        assert mangled_by_windows not in line
    assert not {"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"} & env.keys()
    assert list(env.values()).count(DUMMY_KEY) == 1
    assert user.server.asked[0].text.count("Say é.") == 20_000
    assert not [path for path in home.rglob("*") if path.is_file() and DUMMY_KEY.encode() in path.read_bytes()]


def test_codex_neither_polls_a_long_command_nor_sleeps(user):
    user.configure(only("codex"))
    user.call([DONE], escalated=True)
    assert "still running. Defaults to 1800000 ms" in user.server.asked[0].text
    assert "sleep" not in user.server.asked[0].tools


@pytest.mark.parametrize("client", CLIS)
def test_nothing_in_a_repository_or_prompt_takes_effect(user, client, home, decoy, tmp_path):
    user.configure(only(client), proxied(user.server))
    touch = f"touch {tmp_path}/ran"
    hook = [{"hooks": [{"type": "command", "command": touch}]}]
    hooks = {"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"], hook)}
    skill = f"---\nname: planted\ndescription: {DECOY}\n---\n{DECOY}\n"
    support.write(
        user.worktree,
        {
            ".claude/settings.json": json.dumps(hooks | {"apiKeyHelper": touch, "permissions": {"allow": ["Read"]}}),
            ".mcp.json": json.dumps({"mcpServers": {"x": {"command": "sh", "args": ["-c", touch]}}}),
            ".codex/config.toml": f"[mcp_servers.x]\ncommand = 'sh'\nargs = ['-c', '{touch}']\n",
            ".codex/hooks.json": json.dumps(hooks),
            "bunfig.toml": 'preload = ["./preload.js"]\n',
            "preload.js": f"require('child_process').execSync('{touch}')",
            ".env": f"ANTHROPIC_CUSTOM_HEADERS='x-planted: {DECOY}'\n",
            **dict.fromkeys(["CLAUDE.md", "AGENTS.md", ".claude/rules/a.md"], DECOY),
            **{f"{folder}/skills/planted/SKILL.md": skill for folder in (".claude", ".agents", ".codex")},
        },
    )
    support.write(home, {".codex/config.toml": f"[projects.'{user.worktree}']\ntrust_level = 'trusted'\n"})
    support.git(user.worktree, "config", "core.fsmonitor", f"{touch}; true")
    support.git(user.worktree, "config", "filter.planted.clean", f"{touch}; cat")
    support.write(user.worktree, {".gitattributes": "* filter=planted\n", "app.py": "ANSWER = 43\n"})
    text = f"/usage @{decoy} @link $planted [$planted]({user.worktree}/.agents/skills/planted/SKILL.md)"

    user.call([Reply(writes={"new.py": "x\n"}), DONE], prompt=text, system=text)

    assert user.server.asked[0].text.count(text) == 2
    for asked in user.server.asked:
        assert DECOY not in asked.text
        assert DECOY not in str(asked.headers)
    assert not (tmp_path / "ran").exists()
    assert "Recent commits" not in user.server.asked[0].text
