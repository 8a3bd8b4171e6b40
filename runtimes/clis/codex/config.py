"""Reads Codex's configuration: from Codex itself if it can say, and otherwise from the user's file."""

import asyncio
import contextlib
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from gauntlet.core.records.base import Record
from gauntlet.runtimes.schemas import Json, parsed

# A line that chooses a provider and is no comment, such as `model_provider = "azure"`.
PROVIDER_SETTING = re.compile(r"^[^#\n]*(model_provider|openai_base_url)\W*=", re.MULTILINE)
LOGIN_STORE = "cli_auth_credentials_store"
"""The setting that says where Codex keeps its login."""
MAX_LINE_BYTES = 16_000_000
EXIT_SECONDS = 5
REQUESTS = (
    {"id": "begin", "method": "initialize", "params": {"clientInfo": {"name": "gauntlet", "version": "1"}}},
    {"method": "initialized"},
    {"id": "config", "method": "config/read", "params": {"includeLayers": True}},
)


class UnreadableConfig(Exception):
    """A configuration that may name a provider, and cannot be loaded."""


class _ProviderShape(Record):
    base_url: str = ""
    env_key: str = ""
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    query_params: dict[str, str] = {}


class _ConfigShape(Record):
    """The types that Gauntlet relies on, for a file that Codex has not checked."""

    model: str = ""
    model_provider: str = ""
    model_providers: dict[str, _ProviderShape] = {}
    openai_base_url: str = ""
    profile: str = ""
    profiles: dict[str, "_ConfigShape"] = {}


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


async def ask_for_config(command: Sequence[str], env: Mapping[str, str], timeout: float) -> Json:
    """Ask Codex's app server for its configuration, with the system's and the administrator's layers merged in.

    Returns its reply, which is empty if it gives none. The server drops a request once its input is closed, so
    `process.run` will not do.
    """
    try:
        server = await _start_server(command, env)
    except OSError:
        return {}
    try:
        async with asyncio.timeout(timeout):
            return await _request_config(server)
    except TimeoutError:
        raise UnreadableConfig(f"it did not report its configuration within {timeout:g} s; try again") from None
    finally:
        await _stop_server(server)


def config_from(reply: Json, is_overridden: bool) -> Json:
    """Return the configuration in Codex's reply. If Codex is missing or failed, the user's file stands in for it."""
    if "result" not in reply:
        return _read_users_file(reply.get("error", {}).get("message"), is_overridden)
    config = _without_nulls(reply["result"]["config"])
    # The server was told to use no login store, so take the user's from their own layer.
    config.pop(LOGIN_STORE, None)
    for layer in reply["result"].get("layers") or []:
        if layer["name"]["type"] == "user" and LOGIN_STORE in layer["config"]:
            config[LOGIN_STORE] = layer["config"][LOGIN_STORE]
    return config


async def _start_server(command: Sequence[str], env: Mapping[str, str]) -> asyncio.subprocess.Process:
    # The provider's token command will run where the server does, so that must be no project's folder.
    home = Path.home()
    folder = home if home.is_dir() else home.anchor
    return await asyncio.create_subprocess_exec(
        *command,
        # Without the login it stays offline, and cannot be stopped halfway through renewing a token.
        "-c",
        f"{LOGIN_STORE}=ephemeral",
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        cwd=folder,
        env=env,
        limit=MAX_LINE_BYTES,
    )


async def _request_config(server: asyncio.subprocess.Process) -> Json:
    assert server.stdin
    assert server.stdout
    server.stdin.write("".join(f"{json.dumps(request)}\n" for request in REQUESTS).encode())
    async for line in server.stdout:
        reply = parsed(line.decode(errors="replace"))
        if isinstance(reply, dict) and reply.get("id") == "config":
            return reply
    return {}


async def _stop_server(server: asyncio.subprocess.Process) -> None:
    assert server.stdin
    server.stdin.close()
    try:
        await asyncio.wait_for(server.communicate(), EXIT_SECONDS)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            server.terminate()


def _read_users_file(problem: object, is_overridden: bool) -> Json:
    """Read config.toml. `problem` is what Codex found wrong with its configuration, if anything."""
    path = codex_home() / "config.toml"
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise UnreadableConfig(f"cannot read {path}: {error.strerror}") from None

    try:
        config = tomllib.loads(text)
        _ConfigShape.model_validate(config)
    except (ValueError, RecursionError):
        config = {}
        problem = problem or "it is not valid TOML, or a setting has the wrong type"
    if is_overridden:
        config.pop("model_provider", None)
        return config
    # Calls ignore the user's file, so a mistake in it matters only if it may name a provider.
    if problem and PROVIDER_SETTING.search(text):
        raise UnreadableConfig(f"{path} cannot be loaded ({problem}); correct it")
    # Older versions select a profile in the file.
    profile: Json = config.get("profiles", {}).get(config.get("profile"), {})
    return config | profile


def _without_nulls(table: Json) -> Json:
    """Drop the settings that are null, at every depth. They go back to Codex as TOML, which has no null."""
    kept = {}
    for name, value in table.items():
        if isinstance(value, dict):
            kept[name] = _without_nulls(value)
        elif value is not None:
            kept[name] = value
    return kept
