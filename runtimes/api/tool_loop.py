"""The agent loop that all API runtimes share. Each supplies only its wire format, as a Conversation."""

import asyncio
import importlib
import importlib.metadata
import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

from gauntlet.core.settings import Settings
from gauntlet.runtimes.api.whole_files import WholeFiles
from gauntlet.runtimes.base import Availability, ErrorKind, Meter, ModelError, Request
from gauntlet.runtimes.endpoint import Endpoint
from gauntlet.runtimes.errors import api_fault
from gauntlet.runtimes.metering import Metered
from gauntlet.runtimes.retries import retrying
from gauntlet.runtimes.schemas import Json, parsed, schema_of
from gauntlet.runtimes.toolbox import Toolbox
from gauntlet.runtimes.tools import tools_for

_IMPORTING = threading.Lock()


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: object


class Conversation(Metered, ABC):
    resource: str
    """Where the SDK's client keeps this API."""

    def __init__(self, api: "ApiRuntime", request: Request, model: str, meter: Meter) -> None:
        super().__init__(request, model, meter, is_priced=bool(api.endpoint.key))
        self.api = api
        self.schema = schema_of(request.answer_type)
        self.toolbox = Toolbox(tools_for(request) if api.own.tools else [], request, meter)
        self.messages: list[Json] = [{"role": "user", "content": request.prompt}]
        self.sdk = importlib.import_module(api.package)
        try:
            self.client = self.sdk.AsyncClient(
                api_key=api.endpoint.key or "none",
                base_url=api.endpoint.base_url or api.official_url,
                timeout=self.sdk.Timeout(api.settings.retry.stall_seconds, connect=10),
                max_retries=0,
            )
        except (ImportError, OSError, ValueError) as error:
            raise ModelError(ErrorKind.REJECTED, f"check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE ({error})") from None
        self.remote = operator.attrgetter(self.resource)(self.client)

    @abstractmethod
    async def ask(self) -> tuple[str, list[ToolCall]]:
        """Record the model's next reply, and return its text and calls. A failure leaves the messages as they were."""

    @abstractmethod
    def add_results(self, results: list[tuple[ToolCall, str]]) -> None: ...

    def insist(self) -> bool:
        """Prepare to ask again for an answer that came as prose. False if the schema was already enforced."""
        return False

    async def answer(self) -> object:
        text, calls = await self._take_turn()
        while calls or (not isinstance(parsed(text), dict) and self.insist()):
            self.check_caps()
            self.add_results([(call, await self.toolbox.use(call.name, call.arguments)) for call in calls])
            # There is paid work to lose by now, so the request is repeated before the whole call is.
            text, calls = await retrying(self.api.settings.retry, self.meter.show)(self._take_turn)
        return parsed(text)

    async def _take_turn(self) -> tuple[str, list[ToolCall]]:
        try:
            reply = await self.ask()
        except self.sdk.APIStatusError as error:
            raise api_fault(error.body, error.status_code, error.response.headers.get("retry-after", "")) from None
        except self.sdk.APIError as error:
            raise api_fault(error.body or f"{self.client.base_url.host}: {error} {error.__cause__ or ''}") from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(ErrorKind.OVERLOADED, f"the reply is not in the API's format ({error!r})") from None
        self.turns += 1
        return reply

    async def steadily(self, stream: AsyncIterable[Any]) -> AsyncIterator[Any]:
        """A read time-out would not do: keep-alives go on arriving from a model that has stalled."""
        events, seconds = aiter(stream), self.api.settings.retry.stall_seconds
        while True:
            try:
                async with asyncio.timeout(seconds):
                    event = await anext(events)
            except StopAsyncIteration:
                return
            except TimeoutError:
                raise ModelError(ErrorKind.OVERLOADED, f"silent for {seconds:g} s") from None
            yield event


class ApiRuntime(ABC):
    package: str
    official_url: str

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings, self.own = name, settings, settings.runtimes[name]
        self.endpoint = self.find_endpoint()

    @abstractmethod
    def find_endpoint(self) -> Endpoint: ...

    @abstractmethod
    def conversation(self) -> type[Conversation]: ...

    async def probe(self, project: Path) -> Availability:
        return self.endpoint.availability(self.name, importlib.metadata.version(self.package))

    async def run(self, request: Request, model: str, meter: Meter) -> object:
        if self.own.tools:
            return await self._converse(request, model, meter)
        files = WholeFiles(request, meter)
        answer = await self._converse(await files.as_request(), model, meter)
        return await asyncio.to_thread(files.written, answer)

    async def _converse(self, request: Request, model: str, meter: Meter) -> object:
        def begin() -> Conversation:
            with _IMPORTING:  # The SDKs import their parts lazily and in cycles, on which two threads can deadlock.
                return self.conversation()(self, request, model, meter)

        conversation = await asyncio.to_thread(begin)
        async with conversation.client:
            return await conversation.answer()
