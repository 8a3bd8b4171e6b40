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
from gauntlet.core.debug_log import logging_to
from gauntlet.core.records.answers import Work
from gauntlet.core.records.calls import Step
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.runtimes.base import Meter, ModelError, Request
from gauntlet.runtimes.dispatch import Dispatcher

import support
from support.model_server import Reply

CLIS = ["claude", "codex"]
SDKS = ["anthropic", "responses", "chat"]
"""`responses` and `chat` are the two wire formats of the `openai` runtime."""
CLIENTS = CLIS + SDKS
KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
ANSWER = {"summary": "Done."}
DONE = Reply(answer=ANSWER)
NO_RETRIES = {"retry": {"attempts": 1}}
LOGIN = "-".join(["decoy", "login", "token"])
DECOY = "-".join(["decoy", "private", "text"])


def only(client):
    """Return the settings of a user who has just this client."""
    if client in ("responses", "chat"):
        return {"profiles": {"mixed": ["openai"]}, "runtimes": {"openai": {"api": client}}}
    return {"profiles": {"mixed": [client]}}


def path_with(folder, *clis):
    """Return a PATH that has just these model CLIs, linked into `folder`."""
    folder.mkdir(exist_ok=True)
    for name in clis:
        assert (support.MODEL_CLIS / name).exists(), f"{name} is not installed: run tests/run.sh"
        (folder / name).symlink_to(support.MODEL_CLIS / name)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def dead_end(server):
    """Return variables that make the server the proxy. It refuses, so nothing that a CLI sends leaves the machine."""
    return dict.fromkeys(["HTTPS_PROXY", "https_proxy"], server.url)


def proxied(server):
    """Return settings that send each CLI through the server as a proxy, so that it keeps its login beside a key."""
    return {"runtimes": {"claude": {"base_url": server.url}, "codex": {"base_url": f"{server.url}/v1"}}}


def log_in(home):
    """Write made-up subscription logins, in the files where each CLI keeps its own."""
    expiry = int(time.time()) + 10**7
    files = {
        ".claude/.credentials.json": json.dumps(_claude_login(expiry)),
        ".codex/auth.json": json.dumps(_codex_login(expiry)),
    }
    support.write(home, files)


def _claude_login(expiry):
    oauth = {"accessToken": LOGIN, "expiresAt": expiry * 1000, "scopes": ["user:inference"], "subscriptionType": "max"}
    return {"claudeAiOauth": oauth}


def _codex_login(expiry):
    claims = {"exp": expiry, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    jwt = f"e30.{payload}.{LOGIN}"
    tokens = {"id_token": jwt, "access_token": jwt, "refresh_token": LOGIN, "account_id": "a"}
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}


class User:
    """Someone with a project, settings and a scripted model. It makes calls as the engine does, and records them."""

    def __init__(self, worktree, server):
        self.worktree = worktree
        self.server = server
        self.announced = []
        self.shown = []
        """What the live view was told."""
        self.logged = []
        self.tries = []
        """The route and meter of each try."""
        self.resets = 0
        self.configure()

    def configure(self, *layers):
        """Start again with these layers of settings, and a new dispatcher."""
        values = {"retry": {"attempts": 2, "first_wait_seconds": 0.01}}
        for layer in layers:
            values = merged(values, layer)
        self.settings = load_settings(values)
        self.dispatcher = Dispatcher(self.settings, self.announced.append)

    def prepare(self, *roles):
        """Return the first route of these roles, or of all."""
        return asyncio.run(self.dispatcher.prepare(roles or list(self.settings.roles)))

    def survey(self):
        """Return each runtime's availability, by its name."""
        return {found.runtime: found for found in asyncio.run(self.dispatcher.survey())}

    def call(self, script, **changes):
        """Make one call, which the server answers from `script`. `changes` replace fields of the request."""
        self.server.script = script
        return asyncio.run(self.call_async(**changes))

    def call_for_error(self, script, **changes):
        """Make a call that must fail, and return its ModelError."""
        with pytest.raises(ModelError) as caught:
            self.call(script, **changes)
        return caught.value

    async def call_async(self, role="coder", **changes):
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
        with logging_to(self.logged.append):
            return await self.dispatcher.call(Request(**fields | changes), self._open_meter)

    @property
    def meter(self):
        """The meter of the latest try."""
        _, meter = self.tries[-1]
        return meter

    @property
    def routes(self):
        return [(route.runtime, route.model) for route, _ in self.tries]

    @property
    def results(self):
        """The results of tools that the model has been sent."""
        return self.server.asked[-1].results

    async def _reset(self):
        self.resets += 1

    @contextlib.asynccontextmanager
    async def _open_meter(self, route):
        self.tries.append((route, Meter(self.settings.call.max_budget_usd, self.shown.append)))
        yield self.meter
