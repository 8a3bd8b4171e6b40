"""One try through Claude Code."""

import json
import time
from pathlib import Path

from gauntlet.core.processes.process import Completed
from gauntlet.core.records.calls import Tokens
from gauntlet.core.text import one_line
from gauntlet.runtimes.api import anthropic_api
from gauntlet.runtimes.base import ErrorKind, ModelError
from gauntlet.runtimes.clis.call import TOKEN_VARIABLE, CliCall, Launch
from gauntlet.runtimes.clis.tool_server import Address
from gauntlet.runtimes.errors import fault_of
from gauntlet.runtimes.schemas import Json, parsed, schema_of
from gauntlet.runtimes.tools import Edit, Run, Tool, Write

ANSWER_TOOL = "StructuredOutput"


class ClaudeCall(CliCall):
    _result: Json | None = None
    _offered: object = None
    _error: str | None = None
    _resets_at: float | None = None
    _wait = 0.0
    _output_counted = 0

    def tools(self) -> list[type[Tool]]:
        # Its own tools refuse some ordinary project files, such as .npmrc and .pre-commit-config.yaml.
        return [Write, Edit, Run] if self.request.writes else []

    def launch(self, address: Address, folder: Path) -> Launch:
        request = self.request
        endpoint = self.cli.setup.endpoint
        (folder / "role.md").write_text(request.system, encoding="utf-8")
        arguments = [
            *("-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose"),
            *("--include-partial-messages", "--no-session-persistence", f"--model={self.model}"),
            # No settings, hooks, servers or skills from the repository or the user.
            *("--setting-sources=", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode=dontAsk"),
            *("--append-system-prompt-file", str(folder / "role.md"), "--exclude-dynamic-system-prompt-sections"),
            f"--max-turns={request.limits.max_turns}",
            f"--max-budget-usd={max(self.meter.limit_usd, 0.0001):.4f}",
            "--tools=Read,Grep,Glob" + (",Write,Edit" if request.writes else ""),
        ]
        if request.writes:
            server = {"type": "http", "url": f"{address.url}/mcp", "alwaysLoad": True}
            server["headers"] = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
            (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"gauntlet": server}}), encoding="utf-8")
            # A bare `Write` rule would reach outside the worktree. This one covers both tools.
            arguments += ["--allowedTools=Edit(./**),mcp__gauntlet", "--mcp-config", str(folder / "mcp.json")]
        if settings := self.cli.setup.settings:
            (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
            arguments += ["--settings", str(folder / "settings.json")]
        whole_call_ms = str(int(request.limits.max_time_minutes * 60_000))
        variables = {
            "CLAUDE_CODE_MAX_RETRIES": str(self.cli.own_retries),
            "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",  # Or it reads the worktree's .git, whatever GIT_DIR says.
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "MCP_TOOL_TIMEOUT": whole_call_ms,
            "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": whole_call_ms,
            "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
        }
        if endpoint.base_url:
            variables[anthropic_api.URL_VARIABLE] = endpoint.base_url
        if tokens := self.cli.own.max_output_tokens:
            variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(tokens)
        if self.cli.uses_key:
            is_token = endpoint.variable == anthropic_api.TOKEN_VARIABLE
            variables[anthropic_api.TOKEN_VARIABLE if is_token else "ANTHROPIC_API_KEY"] = endpoint.key or "none"
        # The schema goes in on stdin, where no shell shim can cut or requote it.
        setup = {"subtype": "initialize", "jsonSchema": schema_of(request.answer_type, strict=False)}
        lines = [
            {"type": "control_request", "request_id": "setup", "request": setup},
            # `client_composed` keeps a leading slash and any @path as plain text.
            {"type": "user", "message": {"role": "user", "content": request.prompt}, "client_composed": True},
        ]
        return Launch(arguments, variables, "".join(f"{json.dumps(line)}\n" for line in lines), request.worktree)

    def on_event(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init", "tools": tools}:
                if ANSWER_TOOL not in tools or (self.request.writes and "mcp__gauntlet__run" not in tools):
                    raise ModelError(
                        ErrorKind.REJECTED, "Claude Code did not take Gauntlet's tools. Update it, and allow MCP"
                    )
            case {"type": "system", "subtype": "api_retry", "retry_delay_ms": delay}:
                self._wait = delay / 1000
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": moment}}:
                self._resets_at = moment
            case {"type": "stream_event", "event": {"type": "message_start", "message": {"usage": usage} as message}}:
                self.priced_as = self.priced_as and message.get("model")  # It may have been asked for by an alias.
                tokens = anthropic_api.tokens_of(usage)
                self._output_counted, self._wait = tokens.output, 0
                self.charge(tokens)
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": total}}}:
                self.charge(Tokens(output=max(total - self._output_counted, 0)))
                self._output_counted = total
            case {"type": "assistant", "message": {"content": blocks}}:
                self._error = event.get("error")
                for block in blocks:
                    self._on_block(block)
            case {"type": "result"}:
                self._result = event

    def _on_block(self, block: Json) -> None:
        match block:
            case {"type": "tool_use", "name": name, "input": given} if name == ANSWER_TOOL:
                self._offered = given
            case {"type": "tool_use", "name": name, "input": {"file_path": subject} | {"pattern": subject}}:
                subject = str(subject).removeprefix(str(self.request.worktree)).lstrip("/\\")
                self.meter.show(one_line(f"{name.lower()} {subject}"))

    def outcome(self, done: Completed) -> object:
        if (result := self._result) is None:
            raise self.ended_early(done)
        self._settle(result)
        if result.get("subtype") == "error_max_structured_output_retries":
            return self._offered
        if not result.get("is_error"):  # API failures have the subtype "success" too.
            return result.get("structured_output") or parsed(result.get("result"))
        said = result.get("result") or " ".join(result.get("errors", []))
        fields = ("subtype", "terminal_reason", "stop_reason", "api_error", "api_error_code")
        trouble = fault_of(said, result.get("api_error_status"), [*map(result.get, fields), self._error]).kind
        if trouble is ErrorKind.USAGE_LIMIT or (trouble is ErrorKind.RATE_LIMITED and self._resets_at):
            raise ModelError(ErrorKind.USAGE_LIMIT, said, self._resets_at)
        raise ModelError(trouble, said, time.time() + self._wait if trouble is ErrorKind.RATE_LIMITED else None)

    def _settle(self, result: Json) -> None:
        """The CLI's totals include requests that it does not stream, such as those that compact the context."""
        models = (result.get("modelUsage") or {}).values()
        total = Tokens()
        for used in models:
            cached, written = used["cacheReadInputTokens"], used["cacheCreationInputTokens"]
            asked = used["inputTokens"] + cached + written
            total += Tokens(input=asked, cached=cached, cache_written=written, output=used["outputTokens"])
        if models and total.input >= self.meter.tokens.input:
            self.meter.tokens = total
            # It prices a model that it does not know as Opus.
            if self.priced_as and all(used.get("costBasis") != "unknown" for used in models):
                self.meter.cost_usd = result["total_cost_usd"]
