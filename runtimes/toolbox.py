"""Runs the tool calls of one try."""

import asyncio
import json

from pydantic import ValidationError

from gauntlet.core.debug_log import log
from gauntlet.core.status import Stop
from gauntlet.core.text import clip, one_line
from gauntlet.runtimes.base import Meter, Request
from gauntlet.runtimes.schemas import Json, schema_of
from gauntlet.runtimes.tools import MAX_OUTPUT, Tool


class Toolbox:
    def __init__(self, tools: list[type[Tool]], request: Request, meter: Meter) -> None:
        self._tools = {tool.__name__.lower(): tool for tool in tools}
        self._request, self._meter = request, meter
        # One at a time, so that no command can swap a link in after a path has been checked.
        self.in_use = asyncio.Lock()
        self.stopped: Stop | None = None
        """A fault of the machine. A CLI would take it for a broken tool, and go on at the user's cost."""

    def describe(self, schema_key: str) -> list[Json]:
        """`schema_key` is what the wire format calls a tool's arguments."""
        schemas = {name: schema_of(tool, strict=False) for name, tool in self._tools.items()}
        return [{"name": name, "description": each["description"], schema_key: each} for name, each in schemas.items()]

    async def use(self, name: str, arguments: object) -> str:
        result = await self._use(name, arguments)
        log(f"{name} {json.dumps(arguments, ensure_ascii=False)}\n{result}")
        return result

    async def _use(self, name: str, arguments: object) -> str:
        """A mistake is the model's to correct, so it comes back as the result."""
        if name not in self._tools:
            return f"Error: there is no tool {name!r}. Use one of: {', '.join(self._tools)}."
        if isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if value is not None}
        try:
            tool = self._tools[name].model_validate(arguments)
            self._meter.show(one_line(f"{name} {next(iter(tool))[1]}"))
            async with self.in_use:
                return clip(await tool.use(self._request), MAX_OUTPUT).encode(errors="replace").decode()
        except Stop as stop:
            self.stopped = stop
            raise
        except ValidationError as error:
            return f"Error: {'; '.join(' '.join(map(str, (*each['loc'], each['msg']))) for each in error.errors())}."
        except (OSError, ValueError, RuntimeError) as error:  # RuntimeError: a loop of links.
            return f"Error: {one_line(str(error))}."
