"""Serves a Toolbox to one CLI over MCP's HTTP transport, on loopback, for the length of one try."""

import asyncio
import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from http import HTTPStatus

import h11

from gauntlet import __version__
from gauntlet.runtimes.schemas import Json
from gauntlet.runtimes.toolbox import Toolbox

MCP_VERSION = "2025-06-18"
MAX_BODY_BYTES = 64_000_000


@dataclass(frozen=True)
class Address:
    url: str
    """Has /mcp and /logs under it."""
    token: str
    """Other users of this machine can reach the port, so every request must bear this."""


@contextlib.asynccontextmanager
async def serve(toolbox: Toolbox, on_logs: Callable[[Json], None]) -> AsyncIterator[Address]:
    token = secrets.token_hex(24)
    handlers: set[asyncio.Task[None]] = set()

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, h11.ProtocolError, ValueError):
            connection = h11.Connection(h11.SERVER)
            head = await _next_event(connection, reader)
            if not isinstance(head, h11.Request):
                return
            status = HTTPStatus.OK
            reply: Json | None = None
            if not secrets.compare_digest(dict(head.headers).get(b"authorization", b""), f"Bearer {token}".encode()):
                status = HTTPStatus.FORBIDDEN
            elif head.method != b"POST":
                status = HTTPStatus.METHOD_NOT_ALLOWED
            elif head.target == b"/logs":
                on_logs(await _body(connection, reader))
                reply = {}
            elif (reply := await _answer(toolbox, await _body(connection, reader))) is None:
                status = HTTPStatus.ACCEPTED
            body = b"" if reply is None else json.dumps(reply).encode()
            headers = {"content-type": "application/json", "content-length": str(len(body)), "connection": "close"}
            writer.write(connection.send(h11.Response(status_code=status, headers=list(headers.items()))) + body)
            await writer.drain()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handlers.add(task := asyncio.create_task(handle(reader, writer)))
        task.add_done_callback(handlers.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield Address(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", token)
    finally:
        server.close()
        # A command that is still running must be gone before anyone looks at the worktree.
        for task in handlers:
            task.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)


async def _next_event(connection: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await reader.read(65536))
    return event


async def _body(connection: h11.Connection, reader: asyncio.StreamReader) -> Json:
    data = bytearray()
    while isinstance(event := await _next_event(connection, reader), h11.Data) and len(data) < MAX_BODY_BYTES:
        data += event.data
    return dict(json.loads(data))


async def _answer(toolbox: Toolbox, message: Json) -> Json | None:
    if "id" not in message:
        return None
    reply, params = {"jsonrpc": "2.0", "id": message["id"]}, message.get("params") or {}
    match message.get("method"):
        case "initialize":
            info = {"name": "gauntlet", "version": __version__}
            return reply | {
                "result": {"protocolVersion": MCP_VERSION, "capabilities": {"tools": {}}, "serverInfo": info}
            }
        case "ping":
            return reply | {"result": {}}
        case "tools/list":
            return reply | {"result": {"tools": toolbox.describe("inputSchema")}}
        case "tools/call":
            text = await toolbox.use(params.get("name", ""), params.get("arguments", {}))
            return reply | {"result": {"content": [{"type": "text", "text": text}]}}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}
