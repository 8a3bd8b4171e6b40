"""Reads Codex's configuration, and writes values for its command line."""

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

PROVIDER_SETTING = re.compile(r"^[^#\n]*(model_provider|openai_base_url)\W*=", re.MULTILINE)
LOGIN_STORE = "cli_auth_credentials_store"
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
        server = await asyncio.create_subprocess_exec(
            *command,
            # Without the login it stays offline, and cannot be stopped halfway through renewing a token.
            *("-c", f"{LOGIN_STORE}=ephemeral"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            # The provider's token command will run where this does, so it must be no project's folder.
            cwd=Path.home() if Path.home().is_dir() else Path.home().anchor,
            env=env,
            limit=MAX_LINE_BYTES,
        )
    except OSError:
        return {}
    assert server.stdin
    assert server.stdout
    try:
        server.stdin.write("".join(f"{json.dumps(request)}\n" for request in REQUESTS).encode())
        async with asyncio.timeout(timeout):
            async for line in server.stdout:
                reply = parsed(line.decode(errors="replace"))
                if isinstance(reply, dict) and reply.get("id") == "config":
                    return reply
        return {}
    except TimeoutError:
        raise UnreadableConfig(f"it did not report its configuration within {timeout:g} s; try again") from None
    finally:
        await _stop(server)


async def _stop(server: asyncio.subprocess.Process) -> None:
    assert server.stdin
    server.stdin.close()
    try:
        await asyncio.wait_for(server.communicate(), EXIT_SECONDS)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            server.terminate()


def config_from(reply: Json, is_overridden: bool) -> Json:
    """The configuration in Codex's reply. If Codex is missing or failed, the user's file stands in for it."""
    if "result" not in reply:
        return _users_file(reply.get("error", {}).get("message"), is_overridden)
    config = _without_nulls(reply["result"]["config"])
    # The server was told to use no login store, so take the user's from their own layer.
    config.pop(LOGIN_STORE, None)
    for layer in reply["result"].get("layers") or []:
        if layer["name"]["type"] == "user" and LOGIN_STORE in layer["config"]:
            config[LOGIN_STORE] = layer["config"][LOGIN_STORE]
    return config


def _users_file(problem: object, is_overridden: bool) -> Json:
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
    # Calls ignore the user's file, so a fault in it matters only if it may name a provider.
    if problem and PROVIDER_SETTING.search(text):
        raise UnreadableConfig(f"{path} cannot be loaded ({problem}); correct it")
    # Older versions select a profile in the file.
    profile: Json = config.get("profiles", {}).get(config.get("profile"), {})
    return config | profile


def _without_nulls(table: Json) -> Json:
    """TOML has no null."""
    kept = {}
    for name, value in table.items():
        if value is not None:
            kept[name] = _without_nulls(value) if isinstance(value, dict) else value
    return kept


def as_toml(value: object) -> str:
    """Write a value as inline TOML. Single quotes come first, since a Windows shim would requote double ones."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_toml(name)}={as_toml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_toml, value)) + "]"
    if isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)
