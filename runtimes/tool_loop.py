"""The agent loop that all API runtimes share. Each supplies only its wire format, as a Conversation."""

import asyncio
import importlib.metadata
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from ..core.calls import Tokens
from ..core.settings import Settings
from . import metering
from .base import Availability, Fault, Meter, Request, Trouble
from .endpoint import Endpoint
from .faults import retrying
from .schemas import Json, parsed, schema_of
from .tools import Toolbox, tools_for
from .whole_files import WholeFiles, with_files

T = TypeVar("T")
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: object


@dataclass(frozen=True)
class Turn:
    text: str
    calls: list[ToolCall] = field(default_factory=list)


@dataclass(frozen=True)
class Brief:
    """What stays the same through a conversation."""

    endpoint: Endpoint
    model: str
    system: str
    schema: Json
    toolbox: Toolbox
    max_output_tokens: int | None
    stall_seconds: float
    charge: Callable[[Tokens | None], None]
    """None for a reply that did not say what it used."""

    async def steadily(self, stream: AsyncIterable[T]) -> AsyncIterator[T]:
        """A read time-out would not do: keep-alives go on arriving from a model that has stalled."""
        events = aiter(stream)
        while True:
            try:
                async with asyncio.timeout(self.stall_seconds):
                    event = await anext(events)
            except StopAsyncIteration:
                return
            except TimeoutError:
                raise Fault(Trouble.OVERLOADED, f"silent for {self.stall_seconds:g} s") from None
            yield event


class Conversation(ABC):
    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.messages: list[Json] = []

    @abstractmethod
    async def take_turn(self) -> Turn:
        """Ask the model and record its reply. A Fault leaves the conversation as it was."""

    @abstractmethod
    def add_results(self, results: list[tuple[ToolCall, str]]) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    def say(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def insist(self) -> bool:
        """Prepare to ask again for an answer that came as prose. False if the schema was already enforced."""
        return False


class ApiRuntime(ABC):
    package: str

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings, self.own = name, settings, settings.runtimes[name]
        self.endpoint = self.find_endpoint()

    @abstractmethod
    def find_endpoint(self) -> Endpoint: ...

    @abstractmethod
    def begin(self, brief: Brief) -> Conversation:
        """Runs in a thread, so it is the place to import the SDK."""

    async def probe(self) -> Availability:
        return self.endpoint.availability(self.name, importlib.metadata.version(self.package))

    async def run(self, request: Request, model: str, meter: Meter) -> object:
        priced_as = model if self.endpoint.key else None
        await metering.start(meter, priced_as)
        files = None if self.own.tools else WholeFiles(request, meter)
        brief = Brief(
            self.endpoint,
            model,
            request.system,
            schema_of(with_files(request.answer_type) if files and request.writes else request.answer_type),
            Toolbox([] if files else tools_for(request), request, meter),
            self.own.max_output_tokens,
            self.settings.retry.stall_seconds,
            lambda tokens: metering.charge(meter, priced_as if tokens else None, tokens or Tokens()),
        )
        conversation = await asyncio.to_thread(self._begin_alone, brief)
        try:
            conversation.say(await files.prompt() if files else request.prompt)
            return await self._converse(conversation, request, meter, files)
        finally:
            await conversation.close()

    def _begin_alone(self, brief: Brief) -> Conversation:
        with _IMPORTING:  # The SDKs import their parts lazily and in cycles, on which two threads can deadlock.
            return self.begin(brief)

    async def _converse(
        self, conversation: Conversation, request: Request, meter: Meter, files: WholeFiles | None
    ) -> object:
        turns, was_corrected = 1, False
        turn = await conversation.take_turn()
        while True:
            answer = parsed(turn.text)
            if turn.calls:
                metering.check_caps(request, meter, turns)
                use = conversation.brief.toolbox.use
                conversation.add_results([(call, await use(call.name, call.arguments)) for call in turn.calls])
            elif not isinstance(answer, dict):
                if not conversation.insist():
                    return answer
                metering.check_caps(request, meter, turns)
            elif not (files and request.writes):
                return answer
            else:
                try:
                    await asyncio.to_thread(files.write, answer.pop("files", []))
                    return answer
                except (OSError, ValueError) as error:
                    if was_corrected:
                        return f"The files could not be written: {error}"
                    metering.check_caps(request, meter, turns)
                    conversation.say(f"Your files could not be written: {error}. Answer again.")
                    was_corrected = True
            turns += 1
            # There is paid work to lose by now, so the request is repeated before the whole call is.
            turn = await retrying(self.settings)(conversation.take_turn)
