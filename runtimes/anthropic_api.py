"""Anthropic's Messages API, through its SDK."""

from typing import Any

from ..core.calls import Tokens
from .base import Fault, Trouble
from .endpoint import Endpoint
from .faults import api_fault
from .schemas import Json
from .tool_loop import ApiRuntime, Brief, Conversation, ToolCall, Turn

URL_VARIABLE, TOKEN_VARIABLE = "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"
DEFAULT_OUTPUT_TOKENS = 64_000
CACHED = {"type": "ephemeral"}
BAD_ENDINGS = {
    "max_tokens": Trouble.TRUNCATED,
    "refusal": Trouble.REFUSED,
    "model_context_window_exceeded": Trouble.CONTEXT_OVERFLOW,
}


def tokens_of(usage: Json) -> Tokens:
    cached, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    fresh, output = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
    return Tokens(input=fresh + cached + written, cached=cached, cache_written=written, output=output)


class AnthropicApi(ApiRuntime):
    package = "anthropic"

    def find_endpoint(self) -> Endpoint:
        return Endpoint.find(self.own, URL_VARIABLE, TOKEN_VARIABLE)

    def begin(self, brief: Brief) -> Conversation:
        return Messages(brief)


class Messages(Conversation):
    def __init__(self, brief: Brief) -> None:
        import anthropic

        super().__init__(brief)
        is_token = brief.endpoint.variable == TOKEN_VARIABLE
        self._client = anthropic.AsyncAnthropic(
            api_key=None if is_token else brief.endpoint.key or "none",
            auth_token=brief.endpoint.key if is_token else None,
            base_url=brief.endpoint.base_url or "https://api.anthropic.com",
            timeout=anthropic.Timeout(brief.stall_seconds, connect=10),
            max_retries=0,
        )
        self._api = self._client.messages
        # One cache mark serves every call of the role; the outer one follows this conversation as it grows.
        self._fixed: dict[str, Any] = {
            "model": brief.model,
            "max_tokens": brief.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
            "system": [{"type": "text", "text": brief.system, "cache_control": CACHED}],
            "cache_control": CACHED,
            "tools": brief.toolbox.describe("input_schema") or anthropic.omit,
            "output_config": {"format": {"type": "json_schema", "schema": brief.schema}},
            "messages": self.messages,
        }

    async def take_turn(self) -> Turn:
        import anthropic

        message = None
        try:
            async with self._api.stream(**self._fixed) as stream:
                async for _ in self.brief.steadily(stream):
                    message = stream.current_message_snapshot
        except anthropic.APIStatusError as error:
            raise api_fault(error.body, error.status_code, error.response.headers) from None
        except (anthropic.APIError, ValueError) as error:
            raise Fault(Trouble.OVERLOADED, str(error)) from None
        finally:
            if message:
                self.brief.charge(tokens_of(message.usage.to_dict()))
        ending = message.stop_reason if message else None
        if not message or ending not in ("end_turn", "tool_use", "stop_sequence"):
            trouble = BAD_ENDINGS.get(ending or "", Trouble.OVERLOADED)
            raise Fault(trouble, f"the reply ended with {ending or 'no stop reason'}")
        self.messages.append({"role": "assistant", "content": message.content})
        return Turn(
            "".join(block.text for block in message.content if block.type == "text"),
            [ToolCall(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"],
        )

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in results]
        self.messages.append({"role": "user", "content": blocks})

    async def close(self) -> None:
        await self._client.close()
