"""OpenAI's Responses API, and Chat Completions for the servers that imitate OpenAI."""

import json
import uuid
from collections.abc import AsyncIterator

from gauntlet.core.records.calls import Tokens
from gauntlet.core.text import digest
from gauntlet.runtimes.api.chat_deltas import _grow
from gauntlet.runtimes.api.tool_loop import ApiRuntime, Conversation, ToolCall
from gauntlet.runtimes.base import ErrorKind, ModelError
from gauntlet.runtimes.endpoint import Endpoint
from gauntlet.runtimes.errors import api_fault, unfinished
from gauntlet.runtimes.schemas import Json, parsed

URL_VARIABLE, OFFICIAL_URL = "OPENAI_BASE_URL", "https://api.openai.com/v1"
# A server that sends one of these wants it back with the results of the calls. It may refuse any other field.
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")


class OpenAiApi(ApiRuntime):
    package = "openai"
    official_url = OFFICIAL_URL

    def find_endpoint(self) -> Endpoint:
        return Endpoint.find(self.own, URL_VARIABLE if self.name == "openai" else "", self.own.key_variable)

    def conversation(self) -> type[Conversation]:
        is_responses = self.own.api == "responses" or (self.own.api == "auto" and self.endpoint.is_vendor)
        return Responses if is_responses else Chat


class _OpenAi(Conversation):
    async def _events(self, **body: object) -> AsyncIterator[Json]:
        """As plain data, since other servers leave out fields that the SDK's types promise."""
        given = {name: value for name, value in body.items() if value not in (None, [])}
        async with await self.remote.create(model=self.model, stream=True, **given) as stream:
            if "json" in stream.response.headers.get("content-type", ""):  # This server does not stream.
                yield json.loads(await stream.response.aread())
                return
            async for event in self.steadily(stream):
                yield event.to_dict(warnings=False)

    def _format(self) -> Json:
        return {"name": self.schema["title"], "schema": self.schema, "strict": True}

    def _charge(self, usage: Json, asked: str, answered: str) -> None:
        details = usage.get(f"{asked}_details") or {}
        cached, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        total, output = usage.get(asked) or 0, usage.get(answered) or 0
        self.charge(Tokens(input=total, cached=cached, cache_written=written, output=output))


class Responses(_OpenAi):
    resource = "responses"

    async def ask(self) -> tuple[str, list[ToolCall]]:
        response: Json = {}
        failure = None
        async for event in self._events(
            instructions=self.request.system,
            input=self.messages,
            tools=[{"type": "function", "strict": False, **tool} for tool in self.toolbox.describe("parameters")],
            text={"format": {"type": "json_schema", **self._format()}},
            max_output_tokens=self.api.own.max_output_tokens,
            prompt_cache_key=digest(self.request.system),
            store=False,
        ):
            response = event.get("response", response)
            failure = event if event.get("type") == "error" else response.get("error") or failure
        if usage := response.get("usage"):
            self._charge(usage, "input_tokens", "output_tokens")
        if failure:
            raise api_fault(failure)
        if response.get("status") != "completed":
            raise unfinished((response.get("incomplete_details") or {}).get("reason"))
        items = response["output"]
        # Earlier messages are commentary.
        parts: list[Json] = next((item["content"] for item in reversed(items) if item["type"] == "message"), [])
        if refusals := [part["refusal"] for part in parts if part["type"] == "refusal"]:
            raise ModelError(ErrorKind.REFUSED, refusals[0])
        asked = [item for item in items if item["type"] == "function_call"]
        calls = [ToolCall(call["call_id"], call["name"], parsed(call["arguments"])) for call in asked]
        self.messages += items
        return "".join(part.get("text", "") for part in parts), calls

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        for call, text in results:
            self.messages.append({"type": "function_call_output", "call_id": call.id, "output": text})


class Chat(_OpenAi):
    """Local servers apply a response format as a grammar, which leaves a model no way to call a tool.

    So the schema is only described while there are tools, and is enforced once there are none.
    """

    resource = "chat.completions"
    _is_insisting = False

    async def ask(self) -> tuple[str, list[ToolCall]]:
        reply = await self._reply()
        message = {"role": "assistant", "content": reply.get("content", "")}
        message |= {name: reply[name] for name in _REASONING if name in reply}
        calls = []
        for call in reply.get("tool_calls", []):
            call.pop("index", None)
            function, call["type"] = call["function"], "function"
            arguments = parsed(function.get("arguments"))
            calls.append(ToolCall(call.setdefault("id", uuid.uuid4().hex), function["name"], arguments))
            if not isinstance(arguments, dict):  # Servers parse the calls in a history, and fail on a broken one.
                function["arguments"] = "{}"
            message.setdefault("tool_calls", []).append(call)
        self.messages.append(message)
        return message["content"], calls

    async def _reply(self) -> Json:
        tools = [] if self._is_insisting else self.toolbox.describe("parameters")
        how = f"End with one JSON object, and nothing else, that fits this schema:\n{json.dumps(self.schema)}"
        reply: Json = {}
        ending, usage = None, None
        async for chunk in self._events(
            messages=[{"role": "system", "content": f"{self.request.system}\n\n{how}"}, *self.messages],
            tools=[{"type": "function", "function": tool} for tool in tools],
            response_format=None if tools else {"type": "json_schema", "json_schema": self._format()},
            stream_options={"include_usage": True},
            # OpenAI has retired the old name, which is the only one that some local servers know.
            **{"max_completion_tokens" if self.api.endpoint.key else "max_tokens": self.api.own.max_output_tokens},
        ):
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or []:
                _grow(reply, choice.get("delta") or choice.get("message") or {})
                ending = choice.get("finish_reason") or ending
        if usage:
            self._charge(usage, "prompt_tokens", "completion_tokens")
        elif ending:
            self.priced_as = self.meter.cost_usd = None
        if reply.get("refusal"):
            raise ModelError(ErrorKind.REFUSED, reply["refusal"])
        if ending in (None, "length", "content_filter", "error"):
            raise unfinished(ending)
        return reply

    def add_results(self, results: list[tuple[ToolCall, str]]) -> None:
        self.messages += [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results]

    def insist(self) -> bool:
        if self._is_insisting or not self.api.own.tools:
            return False
        self._is_insisting = True
        self.messages.append({"role": "user", "content": "Now give your answer as that JSON object."})
        return True
