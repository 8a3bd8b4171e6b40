"""The real `claude` with the plugin. A scripted model plays both the host and the subagents."""

import json
import os
import re
import subprocess
from pathlib import Path

import support
from support.model_server import Reply
from support.runtimes import path_with

PLUGIN = support.ROOT / "native"
CLAUDE = str(support.MODEL_CLIS / "claude")
NEXT = ("Bash", {"command": "gauntlet plugin next"})
REQUEST = "Build a function that triples a number"
RIGHT = "def triple(number):\n    return number * 3\n"
WRONG = RIGHT.replace("*", "+")
TEST = """\
import unittest

from triple import triple


class TripleTest(unittest.TestCase):
    def test_triples(self):
        self.assertEqual([triple(0), triple(2), triple(-4)], [0, 6, -12])
"""
PLAN = {
    "summary": "A function that triples.",
    "interface": "triple.triple(number)",
    "requirements": [{"id": "R1", "text": "It triples a number."}],
    "tasks": [{"id": "T1", "title": "Add triple", "files": ["triple.py"], "covers": ["R1"]}],
}
ANSWERS = {
    "Plan": PLAN,
    "Acceptance": {"tests": [{"path": "test_accept.py", "content": TEST, "covers": ["R1"]}]},
    "Work": {"summary": "Wrote triple."},
    "TesterReview": {"verdict": "NO_ISSUES_FOUND"},
    "SecurityReview": {"verdict": "CLEAN"},
    "QAReview": {"verdict": "APPROVE"},
    "RoundReview": {"verdict": "APPROVE"},
}


def role(asked):
    """Empty for the host."""
    return asked.text.partition("# Your role: ")[2].partition("\n")[0]


def wanted(asked):
    """The name of the answer's type."""
    return asked.schema["title"] if asked.schema else re.search(r'\n\{"title": "(\w+)"', asked.text)[1]


def worktree(asked):
    return Path(re.search(r"The project is in (.*)\. Give", asked.text)[1])


def offered(asked):
    """The subagents that the host's latest poll told it to start."""
    latest = asked.results[-1] if asked.results else ""
    return [json.loads(call) for call in re.findall(r"(?m)^Start with the Agent tool: (.*)", latest)]


def host(asked):
    """Does what the slash command says."""
    if any("The run is over." in result for result in asked.results):
        return Reply(text="That was the verdict.")
    assert len(asked.results) < 80, asked.results[-3:]
    return Reply(calls=[("Agent", call) for call in offered(asked)] or [NEXT])


def writing(asked, files):
    if asked.wire != "messages":
        return Reply(writes=files)
    return Reply(writes={str(worktree(asked) / name): content for name, content in files.items()})


def subagent(asked, code=RIGHT):
    if wanted(asked) != "Work" or asked.results:
        return Reply(answer=ANSWERS[wanted(asked)])
    return writing(asked, {"triple.py": code, "test_triple.py": TEST})


def playing(host=host, subagent=subagent):
    return lambda asked: subagent(asked) if role(asked) else host(asked)


def environment(server, folder, *clis):
    """A user with `gauntlet` on PATH. The server is the proxy too, so nothing leaves the machine."""
    (folder / "bin").mkdir(exist_ok=True)
    if not (folder / "bin/gauntlet").exists():
        (folder / "bin/gauntlet").symlink_to(support.GAUNTLET)
    vendors = ["anthropic", *(["openai"] if "codex" in clis else [])]
    own = {"PATH": path_with(folder / "bin", *clis), "HTTPS_PROXY": server.url, "https_proxy": server.url}
    return {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | server.environment(*vendors) | own


def start_claude(prompt, cwd, env, *options, plugin=PLUGIN):
    """In the default permission mode, where whatever would prompt a user is denied."""
    command = [CLAUDE, "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "default", *options]
    command += ["--plugin-dir", str(plugin)] if plugin else []
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*command, "--", prompt], cwd=cwd, env=env, encoding="utf-8", **pipes)


def claude(*args, **options):
    """Everything that the session printed."""
    with start_claude(*args, **options) as session:
        try:
            return session.communicate(timeout=200)[0]
        finally:
            session.kill()


def denied(output):
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return [denial for event in events for denial in event.get("permission_denials", ())]


def accounts(ended):
    """Which account finished each role's calls."""
    calls = [call for call in ended.receipt["calls"] if not call["fault"]]
    return {call["step"]["role"]: call["route"]["account"] for call in calls}
