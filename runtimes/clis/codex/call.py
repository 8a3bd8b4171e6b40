"""One try through Codex."""

import contextlib
import json
import re
from datetime import datetime
from pathlib import Path

from gauntlet.core.processes.process import Completed
from gauntlet.core.records.calls import Tokens
from gauntlet.core.text import one_line
from gauntlet.runtimes import errors
from gauntlet.runtimes.api import openai_api
from gauntlet.runtimes.base import ErrorKind, ModelError, Request
from gauntlet.runtimes.clis.call import TOKEN_VARIABLE, CliCall, Launch
from gauntlet.runtimes.clis.codex import setup as codex_setup
from gauntlet.runtimes.clis.codex.config import as_toml, codex_home
from gauntlet.runtimes.clis.codex.setup import KEY_VARIABLE
from gauntlet.runtimes.clis.tool_server import Address
from gauntlet.runtimes.schemas import Json, parsed, schema_of
from gauntlet.runtimes.tools import Tool, contents, tools_for

MAX_PROMPT = 1_048_576
FEATURES_OFF = (
    *("shell_tool", "shell_snapshot", "view_image", "image_generation", "browser_use", "computer_use"),
    *("hooks", "plugins", "apps", "multi_agent", "goals", "skill_mcp_dependency_install"),
    *("sleep_tool", "unbounded_connection_retries"),
)
# Codex reports a failure only as a sentence of its own.
BY_WORDING = {
    r"hit your usage limit|out of credits|spend cap": ErrorKind.USAGE_LIMIT,
    r"reason: max_output_tokens": ErrorKind.TRUNCATED,
    r"^Quota exceeded|spend limit|could not be refreshed|sign in again": ErrorKind.REJECTED,
    r"^rate limit exceeded": ErrorKind.RATE_LIMITED,
    **errors.BY_WORDING,
    r"^stream disconnected|^Connection failed|^Error while reading": ErrorKind.OVERLOADED,
    r"timed out|capacity|high demand": ErrorKind.OVERLOADED,
}


class CodexCall(CliCall):
    _message: str | None = None
    _failure: ModelError | None = None
    _total: Tokens | None = None
    _is_using_tool = False

    def tools(self) -> list[type[Tool]]:
        return tools_for(self.request)

    def launch(self, address: Address, folder: Path) -> Launch:
        request = self.request
        if len(request.prompt) > MAX_PROMPT:
            raise ModelError(ErrorKind.CONTEXT_OVERFLOW, f"Codex takes no prompt over {MAX_PROMPT:,} characters")
        (folder / "role.md").write_text(request.system, encoding="utf-8")
        (folder / "schema.json").write_text(json.dumps(schema_of(request.answer_type)), encoding="utf-8")
        whole_call = int(request.limits.max_time_minutes * 60)
        config = {
            "approval_policy": "never",
            "model_instructions_file": folder / "role.md",
            "project_doc_max_bytes": 0,
            "web_search": "disabled",
            "analytics.enabled": "false",
            "agents.enabled": "false",
            "skills.include_instructions": "false",
            "skills.config": f"[{','.join(f'{{name={name!r},enabled=false}}' for name in _skills_named(request))}]",
            "include_permissions_instructions": "false",
            **{f"features.{name}": "false" for name in FEATURES_OFF},
            # Or the newer models poll a command that takes over 30 s, at the price of a turn each time.
            "features.code_mode.default_exec_yield_time_ms": whole_call * 1000,
            **self._permissions(),
            **self._provider(),
            "mcp_servers.gauntlet.url": f"{address.url}/mcp",
            "mcp_servers.gauntlet.bearer_token_env_var": TOKEN_VARIABLE,
            "mcp_servers.gauntlet.required": "true",
            "mcp_servers.gauntlet.default_tools_approval_mode": "approve",
            "mcp_servers.gauntlet.omit_tools_from": "['deferred']",
            "mcp_servers.gauntlet.tool_timeout_sec": whole_call + 1,
            # Its events give usage only at the end. Its log records give it after each request, which the caps need.
            "otel.exporter": f"{{otlp-http={{endpoint='{address.url}/logs',protocol='json'}}}}",
        }
        arguments = ["exec", "--json", "--ephemeral", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"]
        # It starts outside the worktree, so that no credential command of the user's runs among an author's files.
        arguments += ["--cd", str(request.worktree)]
        arguments += [f"--model={self.model}", "--output-schema", str(folder / "schema.json")]
        arguments += [part for key, value in config.items() for part in ("-c", f"{key}={value}")]
        variables = {
            "OTEL_BLRP_SCHEDULE_DELAY": "20",
            "OTEL_EXPORTER_OTLP_LOGS_HEADERS": f"authorization=Bearer {address.token}",
        }
        if self.cli.uses_key:
            variables[KEY_VARIABLE] = self.cli.setup.endpoint.key or "none"
        return Launch([*arguments, "-"], variables, request.prompt, folder)

    def _permissions(self) -> dict[str, object]:
        """These bind `apply_patch`, the one tool of its own that it keeps."""
        if self.request.writes and not self.request.sandbox.enabled:
            return {"sandbox_mode": "danger-full-access"}
        access = "write" if self.request.writes else "read"
        rules = f"{{':minimal'='read',':workspace_roots'={{'.'='{access}'}}}}"
        return {"default_permissions": "gauntlet", "permissions.gauntlet.filesystem": rules}

    def _provider(self) -> dict[str, object]:
        """The settings that choose the provider: the user's own if they have named one."""
        cli = self.cli
        settings: Json = dict(cli.setup.settings)
        login_url = settings.pop("openai_base_url", None)
        name = settings.setdefault("model_provider", "gauntlet")
        providers = settings.setdefault("model_providers", {name: self._openai_provider(login_url)})
        if codex_setup.is_custom(name, providers.get(name, {})):
            settings["model_providers"] = {name: providers[name] | self._retries() | self._credentials()}
        return {key: as_toml(value) for key, value in settings.items()}

    def _openai_provider(self, login_url: str | None) -> Json:
        """A copy of the built-in provider, which itself ignores limits on retries."""
        cli = self.cli
        base_url = login_url if cli.uses_login else cli.setup.endpoint.base_url or openai_api.OFFICIAL_URL
        provider = {
            "name": "OpenAI" if base_url in (None, openai_api.OFFICIAL_URL) else "Custom",
            # Without its version, ChatGPT takes Codex for too old to use newer models.
            "http_headers": {"version": cli.version},
            "env_http_headers": {"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"},
        }
        if base_url:
            provider["base_url"] = base_url
        return provider

    def _retries(self) -> Json:
        return {
            "request_max_retries": 0,
            "stream_max_retries": self.cli.own_retries,
            "stream_idle_timeout_ms": int(self.cli.settings.retry.stall_seconds * 1000) + 1000,
        }

    def _credentials(self) -> Json:
        if self.cli.uses_login:
            return {"requires_openai_auth": True}
        if self.cli.uses_key:
            return {"requires_openai_auth": False, "env_key": KEY_VARIABLE}
        return {}

    def on_event(self, event: Json) -> None:
        self._is_using_tool = event.get("type") == "item.started"
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self._message = text
            case {"type": "item.completed", "item": {"type": "file_change", "changes": changes}}:
                self.meter.show(one_line(f"edit {', '.join(Path(change['path']).name for change in changes)}"))
            case {"type": "error", "message": message} if found := re.match(r"Reconnecting\W+\S+ \((.*)\)", message):
                self.retrying = _fault(found[1]) or ModelError(ErrorKind.OVERLOADED, found[1])
            case {"type": "turn.failed", "error": {"message": message}}:
                self._failure = _fault(message) or self.unexplained(message)
            case {"type": "turn.completed", "usage": usage}:
                self._total = Tokens(
                    input=usage["input_tokens"],
                    cached=usage["cached_input_tokens"],
                    cache_written=usage.get("cache_write_input_tokens", 0),
                    output=usage["output_tokens"],
                )

    def on_logs(self, batch: Json) -> None:
        scopes = [scope for resource in batch.get("resourceLogs", []) for scope in resource["scopeLogs"]]
        for record in (record for scope in scopes for record in scope["logRecords"]):
            fields = {
                each["key"]: value for each in record["attributes"] for value in (each.get("value") or {}).values()
            }
            if "input_token_count" in fields:
                names = {"input": "input", "cached": "cached", "cache_written": "cache_write", "output": "output"}
                counts = {ours: int(fields.get(f"{theirs}_token_count") or 0) for ours, theirs in names.items()}
                self.charge(Tokens(**counts))
                self.turns += 1
            if fields.get("event.kind") == "response.created":
                self.retrying = None
            if self._is_using_tool or fields.get("event.name") in ("codex.tool_result", "codex.api_request"):
                self.check_caps()

    def outcome(self, done: Completed) -> object:
        if self._failure or self._total is None:
            raise self._failure or self.ended_early(done)
        # It exits without sending its last records.
        rest = {name: max(count - getattr(self.meter.tokens, name), 0) for name, count in self._total}
        self.charge(Tokens(**rest))
        return parsed(self._message)


def _fault(message: str) -> ModelError | None:
    if isinstance(body := parsed(message), dict):  # It passes the body of a 400 on as it came.
        return errors.api_fault(body, 400)
    if status := re.match(r"(?:unexpected status|exceeded retry limit, last status:) (\d{3})", message):
        return errors.fault_of(message, int(status[1]))
    known = errors.worded(message, BY_WORDING)
    return ModelError(known[0], message, errors.asked_in(message) or _resets_at(message)) if known else None


def _resets_at(message: str) -> float | None:
    # In local time, cut to the minute, and with no date if it is today.
    if found := re.search(r"ry again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message):
        day = " ".join(found.groups()[:3]) if found[1] else f"{datetime.now():%b %d %Y}"
        return datetime.strptime(f"{day} {found[4]}", "%b %d %Y %I:%M %p").timestamp() + 60
    return None


def _skills_named(request: Request) -> list[str]:
    """`$name` in a prompt loads the skill of that name, and skills can only be turned off one by one."""
    homes = (request.worktree / ".agents", request.worktree / ".codex", Path.home() / ".agents", codex_home())
    names = set()
    for path in (path for home in homes for depth in (1, 2, 3) for path in home.glob(f"skills/{'*/' * depth}SKILL.md")):
        with contextlib.suppress(OSError, ValueError):
            names |= {path.parent.name, *re.findall(r"^name:\W*([\w:-]+)", contents(path).decode(), re.MULTILINE)}
    return sorted(name for name in names if re.fullmatch(r"[\w:-]+", name) and f"${name}" in request.prompt)
