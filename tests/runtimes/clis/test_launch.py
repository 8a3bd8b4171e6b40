"""What a CLI is started with, and what it takes from the repository: nothing."""

import json

import pytest

from gauntlet.core.processes import process

import support
from support.model_server import DUMMY_KEY, Reply
from support.runtimes import CLIS, DONE, log_in, only, proxied

slow = pytest.mark.slow
pytestmark = pytest.mark.slow
DECOY = "-".join(["decoy", "private", "text"])


@slow
@pytest.mark.parametrize("client", CLIS)
def test_command_lines_are_short_and_hold_no_key(bench, client, home, monkeypatch):
    started = []

    def recording(command, run=process.run, **options):
        started.append((command, options["env"]))
        return run(command, **options)

    monkeypatch.setattr(process, "run", recording)
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    bench.configure(only(client))
    long_text = "Say é. \udce9" * 10_000

    bench.call([DONE], system=long_text, prompt=long_text)

    command, env = started[-1]
    line = " ".join(command)
    assert len(line) < 4000
    assert not any(each in line for each in (DUMMY_KEY, env["GAUNTLET_TOOLS_TOKEN"], '"', "%", "\n"))
    assert not {"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"} & env.keys()
    assert list(env.values()).count(DUMMY_KEY) == 1
    assert bench.server.asked[0].text.count("Say é.") == 20_000
    assert not [path for path in home.rglob("*") if path.is_file() and DUMMY_KEY.encode() in path.read_bytes()]


@slow
def test_codex_neither_polls_a_long_command_nor_sleeps(bench):
    bench.configure(only("codex"))
    bench.call([DONE], escalated=True)
    assert "still running. Defaults to 1800000 ms" in bench.server.asked[0].text
    assert "sleep" not in bench.server.asked[0].tools


@pytest.fixture
def decoy(bench, home):
    """A private file in the user's home, and links to it that came with the repository."""
    log_in(home)
    support.write(home, {"private.txt": f"first\n{DECOY}\n"})
    (bench.worktree / "link").symlink_to(home / "private.txt")
    (bench.worktree / "linked").symlink_to(home)
    return home / "private.txt"


def use(bench, client, *layers):
    bench.configure(only(client), proxied(bench.server), *layers)


@pytest.mark.parametrize("client", CLIS)
def test_nothing_in_a_repository_or_prompt_takes_effect(bench, client, home, decoy, tmp_path):
    use(bench, client)
    touch = f"touch {tmp_path}/ran"
    hook = [{"hooks": [{"type": "command", "command": touch}]}]
    hooks = {"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"], hook)}
    skill = f"---\nname: planted\ndescription: {DECOY}\n---\n{DECOY}\n"
    support.write(
        bench.worktree,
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
    support.write(home, {".codex/config.toml": f"[projects.'{bench.worktree}']\ntrust_level = 'trusted'\n"})
    support.git(bench.worktree, "config", "core.fsmonitor", f"{touch}; true")
    support.git(bench.worktree, "config", "filter.planted.clean", f"{touch}; cat")
    support.write(bench.worktree, {".gitattributes": "* filter=planted\n", "app.py": "ANSWER = 43\n"})
    text = f"/usage @{decoy} @link $planted [$planted]({bench.worktree}/.agents/skills/planted/SKILL.md)"

    bench.call([Reply(writes={"new.py": "x\n"}), DONE], prompt=text, system=text)

    assert bench.server.asked[0].text.count(text) == 2
    assert not any(DECOY in asked.text + str(asked.headers) for asked in bench.server.asked)
    assert not (tmp_path / "ran").exists()
    assert "Recent commits" not in bench.server.asked[0].text
