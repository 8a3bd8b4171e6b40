"""Anthropic's Messages API, through its SDK."""

import os
from collections.abc import Mapping

from gauntlet.core.records.calls import Tokens
from gauntlet.core.settings import RuntimeSettings
from gauntlet.runtimes.api.tool_loop import ApiRuntime, Conversation, ToolCall
from gauntlet.runtimes.endpoint import Endpoint
from gauntlet.runtimes.errors import unfinished
from gauntlet.runtimes.schemas import Json

URL_VARIABLE, TOKEN_VARIABLE = "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"
DEFAULT_OUTPUT_TOKENS = 64_000
CACHED = {"type": "ephemeral"}


def endpoint_of(own: RuntimeSettings, environment: Mapping[str, str] = os.environ) -> Endpoint:
    """Where the environment names a gateway and its token, a key beside them is Anthropic's own, and not for it."""
    if environment.get(URL_VARIABLE) and not own.base_url:
        return Endpoint.find(own, URL_VARIABLE, TOKEN_VARIABLE, own.key_variable, environment=environment)
    return Endpoint.find(own, URL_VARIABLE, own.key_variable, TOKEN_VARIABLE, environment=environment)


def tokens_of(usage: Json) -> Tokens:
    cached, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    fresh, output = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
    return Tokens(input=fresh + cached + written, cached=cached, cache_written=written, output=output)


class AnthropicApi(ApiRuntime):
    package = "anthropic"
    official_url = "https://api.anthropic.com"

    def find_endpoint(self) -> Endpoint:
        return endpoint_of(self.own)

    def conversation(self) -> type[Conversation]:
        return Messages


class Messages(Conversation):
    resource = "messages"

    async def ask(self) -> tuple[str, list[ToolCall]]:
        message = None
        try:
            async with self.remote.stream(
                model=self.model,
                max_tokens=self.api.own.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
                # One cache mark serves every call of the role; the outer one follows this conversation as it grows.
                system=[{"type": "text", "text": self.request.system, "cache_control": CACHED}],
                cache_control=CACHED,
                tools=self.toolbox.describe("input_schema") or self.sdk.omit,
                output_config={"format": {"type": "json_schema", "schema": self.schema}},
                messages=self.messages,
            ) as stream:
                async for _ in self.steadily(stream):
                    message = stream.current_message_snapshot
        finally:
            if message:
                self.charge(tokens_of(message.usage.to_dict()))
        if not message or message.stop_reason not in ("end_turn", "tool_use"):
            raise unfinished(message and message.stop_reason)
        # The API sends blank text blocks, and does not take them back.
        blocks = [block for block in message.content if block.type != "text" or block.text.strip()]
        self.messages.append({"role": "assistant", "content": blocks})
        calls = [ToolCall(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"]
        return "".join(block.text for block in blocks if block.type == "text"), calls

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in results]
        self.messages.append({"role": "user", "content": blocks})
