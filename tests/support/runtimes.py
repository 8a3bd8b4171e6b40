"""Makes single calls through the dispatcher, with a real CLI or SDK at the other end."""

import asyncio
import base64
import contextlib
import json
import os
import time
from datetime import UTC, datetime

import pytest

from gauntlet.core.config import load_settings, merged
from gauntlet.core.records.answers import Work
from gauntlet.core.records.calls import Step
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.runtimes.base import Meter, ModelError, Request
from gauntlet.runtimes.dispatch import Dispatcher

import support
from support.model_server import Reply

CLIS = ["claude", "codex"]
SDKS = ["anthropic", "responses", "chat"]
EVERY = CLIS + SDKS
DONE = Reply(answer={"summary": "Done."})
LOGIN = "-".join(["decoy", "login", "token"])


def only(client):
    """Settings for a user who has just this client. `responses` and `chat` are the two sides of `openai`."""
    if client in ("responses", "chat"):
        return {"profiles": {"mixed": ["openai"]}, "runtimes": {"openai": {"api": client}}}
    return {"profiles": {"mixed": [client]}}


def path_with(folder, *clis):
    """A PATH that has just these model CLIs."""
    folder.mkdir(exist_ok=True)
    for name in clis:
        assert (support.MODEL_CLIS / name).exists(), f"{name} is not installed: run tests/run.sh"
        (folder / name).symlink_to(support.MODEL_CLIS / name)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def dead_end(server):
    """The server as a proxy, which refuses: whatever else a CLI tries to reach, nothing leaves the machine."""
    return dict.fromkeys(["HTTPS_PROXY", "https_proxy"], server.url)


def proxied(server):
    """Settings that send each CLI through the server as a proxy, so that it keeps its login beside a key."""
    return {"runtimes": {"claude": {"base_url": server.url}, "codex": {"base_url": f"{server.url}/v1"}}}


def log_in(home):
    """Made-up subscription logins, in the files where each CLI keeps its own."""
    later = int(time.time()) + 10**7
    claude = {"accessToken": LOGIN, "expiresAt": later * 1000, "scopes": ["user:inference"], "subscriptionType": "max"}
    claims = {"exp": later, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.{LOGIN}"
    tokens = {"id_token": token, "access_token": token, "refresh_token": LOGIN, "account_id": "a"}
    codex = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    files = {".claude/.credentials.json": {"claudeAiOauth": claude}, ".codex/auth.json": codex}
    support.write(home, {name: json.dumps(content) for name, content in files.items()})


class Bench:
    def __init__(self, worktree, server):
        self.worktree, self.server = worktree, server
        self.announced, self.shown, self.tries, self.resets = [], [], [], 0
        self.configure()

    def configure(self, *layers):
        values = {"retry": {"attempts": 2, "first_wait_seconds": 0.01}}
        for layer in layers:
            values = merged(values, layer)
        self.settings = load_settings(values)
        self.dispatcher = Dispatcher(self.settings, self.announced.append)

    def prepare(self, *roles):
        return asyncio.run(self.dispatcher.prepare(roles or list(self.settings.roles)))

    def call(self, script, **changes):
        self.server.script = script
        return asyncio.run(self.calling(**changes))

    async def calling(self, role="coder", **changes):
        fields = {
            "step": Step(role=role),
            "system": "You are the role under test.",
            "prompt": "Do the task.",
            "answer_type": Work,
            "worktree": self.worktree,
            "tree": "",
            "writes": True,
            "sandbox": Sandbox.create(self.settings.sandbox, key_variables=self.settings.key_variables()),
            "limits": self.settings.call,
            "reset": self._reset,
        }
        return await self.dispatcher.call(Request(**fields | changes), self._open_meter)

    def fault(self, script, **changes):
        with pytest.raises(ModelError) as caught:
            self.call(script, **changes)
        return caught.value

    @property
    def meter(self):
        return self.tries[-1][1]

    @property
    def routes(self):
        return [(route.runtime, route.model) for route, _ in self.tries]

    @property
    def results(self):
        return self.server.asked[-1].results

    async def _reset(self):
        self.resets += 1

    @contextlib.asynccontextmanager
    async def _open_meter(self, route):
        self.tries.append((route, Meter(self.settings.call.max_budget_usd, self.shown.append)))
        yield self.meter
