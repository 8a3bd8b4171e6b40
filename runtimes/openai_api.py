"""OpenAI's Responses API, and Chat Completions for the servers that imitate OpenAI."""

import hashlib
import json
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

from ..core.calls import Tokens
from .base import Fault, Trouble
from .endpoint import Endpoint
from .faults import api_fault
from .schemas import Json, parsed
from .tool_loop import ApiRuntime, Brief, Conversation, ToolCall, Turn

URL_VARIABLE, OFFICIAL_URL = "OPENAI_BASE_URL", "https://api.openai.com/v1"
BAD_ENDINGS = {"length": Trouble.TRUNCATED, "max_output_tokens": Trouble.TRUNCATED, "content_filter": Trouble.REFUSED}


class OpenAiApi(ApiRuntime):
    package = "openai"

    def find_endpoint(self) -> Endpoint:
        return Endpoint.find(self.own, URL_VARIABLE if self.name == "openai" else "")

    def begin(self, brief: Brief) -> Conversation:
        is_official = (self.endpoint.base_url or OFFICIAL_URL).rstrip("/") == OFFICIAL_URL
        return (
            Responses(brief) if self.own.api == "responses" or (self.own.api == "auto" and is_official) else Chat(brief)
        )


class _OpenAi(Conversation):
    def __init__(self, brief: Brief) -> None:
        import openai

        super().__init__(brief)
        self._client = openai.AsyncOpenAI(
            api_key=brief.endpoint.key or "none",
            base_url=brief.endpoint.base_url or OFFICIAL_URL,
            timeout=openai.Timeout(brief.stall_seconds, connect=10),
            max_retries=0,
        )
        self._api: Any = self._client.chat.completions if isinstance(self, Chat) else self._client.responses
        self._format = {"name": brief.schema["title"], "schema": brief.schema, "strict": True}

    async def _events(self, **body: object) -> AsyncIterator[Json]:
        """As plain data, since other servers leave out fields that the SDK's types promise."""
        import openai

        given = {name: value for name, value in body.items() if value not in (None, [])}
        try:
            async with await self._api.create(model=self.brief.model, stream=True, **given) as stream:
                if "json" in stream.response.headers.get("content-type", ""):  # This server does not stream.
                    yield dict(json.loads(await stream.response.aread()))
                    return
                async for event in self.brief.steadily(stream):
                    yield event.to_dict(warnings=False)
        except openai.APIStatusError as error:
            raise api_fault(error.body, error.status_code, error.response.headers) from None
        except openai.APIError as error:
            raise api_fault(error.body or f"{error.message} ({self._client.base_url.host})") from None
        except (ValueError, TypeError):
            raise Fault(Trouble.OVERLOADED, "the reply is not in OpenAI's format") from None

    def _charge(self, usage: Json, asked: str, answered: str) -> None:
        details = usage.get(f"{asked}_details") or {}
        cached, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        total, output = usage.get(asked) or 0, usage.get(answered) or 0
        self.brief.charge(Tokens(input=total, cached=cached, cache_written=written, output=output))

    async def close(self) -> None:
        await self._client.close()


def _unfinished(ending: str | None) -> Fault:
    return Fault(BAD_ENDINGS.get(ending or "", Trouble.OVERLOADED), f"the reply ended with {ending or 'no reason'}")


class Responses(_OpenAi):
    async def take_turn(self) -> Turn:
        response: Json = {}
        failure = None
        async for event in self._events(
            instructions=self.brief.system,
            input=self.messages,
            tools=[{"type": "function", "strict": False, **tool} for tool in self.brief.toolbox.describe("parameters")],
            text={"format": {"type": "json_schema", **self._format}},
            max_output_tokens=self.brief.max_output_tokens,
            prompt_cache_key=hashlib.sha256(self.brief.system.encode()).hexdigest(),
            store=False,
        ):
            response = event.get("response", response)
            failure = event if event.get("type") == "error" else response.get("error") or failure
        if usage := response.get("usage"):
            self._charge(usage, "input_tokens", "output_tokens")
        if failure:
            raise api_fault(failure)
        if response.get("status") != "completed":
            raise _unfinished((response.get("incomplete_details") or {}).get("reason"))
        items = response["output"]
        # Earlier messages are commentary.
        parts: list[Json] = next((item["content"] for item in reversed(items) if item["type"] == "message"), [])
        if refusals := [part["refusal"] for part in parts if part["type"] == "refusal"]:
            raise Fault(Trouble.REFUSED, refusals[0])
        self.messages += items
        calls = [item for item in items if item["type"] == "function_call"]
        return Turn(
            "".join(part.get("text", "") for part in parts),
            [ToolCall(call["call_id"], call["name"], parsed(call["arguments"])) for call in calls],
        )

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self.messages += [
            {"type": "function_call_output", "call_id": call.id, "output": text} for call, text in results
        ]


class Chat(_OpenAi):
    """Local servers apply a response format as a grammar, which leaves a model no way to call a tool.

    So the schema is only described while there are tools, and is enforced once there are none.
    """

    def __init__(self, brief: Brief) -> None:
        super().__init__(brief)
        self._tools = [{"type": "function", "function": tool} for tool in brief.toolbox.describe("parameters")]
        ending = f"End with one JSON object, and nothing else, that fits this schema:\n{json.dumps(brief.schema)}"
        self.messages.append({"role": "system", "content": f"{brief.system}\n\n{ending}"})

    async def take_turn(self) -> Turn:
        text, refusal, ending, usage = "", "", None, None
        pieces: dict[int, defaultdict[str, str]] = {}
        async for chunk in self._events(
            messages=self.messages,
            tools=self._tools,
            response_format=None if self._tools else {"type": "json_schema", "json_schema": self._format},
            stream_options={"include_usage": True},
            # OpenAI has retired the old name, which is the only one that some local servers know.
            **{"max_completion_tokens" if self.brief.endpoint.key else "max_tokens": self.brief.max_output_tokens},
        ):
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or []:
                delta = choice.get("delta") or choice.get("message") or {}
                ending = choice.get("finish_reason") or ending
                text += delta.get("content") or ""
                refusal += delta.get("refusal") or ""
                for piece in delta.get("tool_calls") or []:
                    call = pieces.setdefault(piece.get("index", len(pieces)), defaultdict(str))
                    call["id"] = piece.get("id") or call["id"] or uuid.uuid4().hex
                    for key in ("name", "arguments"):
                        call[key] += (piece.get("function") or {}).get(key) or ""
        if usage:
            self._charge(usage, "prompt_tokens", "completion_tokens")
        elif ending:
            self.brief.charge(None)
        if refusal:
            raise Fault(Trouble.REFUSED, refusal)
        if not ending or ending in BAD_ENDINGS or ending == "error":
            raise _unfinished(ending)
        calls = [{"id": call.pop("id"), "type": "function", "function": dict(call)} for call in pieces.values()]
        self.messages.append({"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {}))
        named = zip(calls, pieces.values(), strict=True)
        return Turn(text, [ToolCall(str(call["id"]), each["name"], parsed(each["arguments"])) for call, each in named])

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self.messages += [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results]

    def insist(self) -> bool:
        had_tools, self._tools = bool(self._tools), []
        if had_tools:
            self.say("Now give your answer as that JSON object.")
        return had_tools
