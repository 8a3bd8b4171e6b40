"""For a model that cannot call tools: the project goes into its prompt, and whole files come back in its answer."""

import os
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, create_model

from ..core.files import inside
from ..core.text import clip
from .base import Meter, Request
from .tools import Search, Write, contents

MAX_SHOWN = 48_000


class WholeFile(BaseModel):
    path: str
    content: str | None = Field(description="All of the file, or null to delete it.")


@cache
def with_files(answer_type: type[BaseModel]) -> type[BaseModel]:
    files = Field(description="Every file that you create, change or delete.")
    return create_model(answer_type.__name__, __base__=answer_type, files=(list[WholeFile], files))


class WholeFiles:
    def __init__(self, request: Request, meter: Meter) -> None:
        self._request, self._meter = request, meter
        self._shown: set[Path] = set()

    async def prompt(self) -> str:
        request = self._request
        listing = await Search(pattern="").use(request)
        parts, room = [], MAX_SHOWN
        # The files that the task names come first.
        for name in sorted(listing.splitlines(), key=lambda name: name not in request.prompt):
            try:
                text = contents(path := inside(request.worktree, name)).decode("utf-8-sig")
            except (OSError, ValueError):
                continue
            if len(text) <= room:
                room -= len(text)
                self._shown.add(path)
                parts.append(f'<file path="{name}">\n{text}</file>')
        files = f"Its files are:\n{clip(listing, MAX_SHOWN // 10)}\n" + "\n".join(parts) if parts else "None is shown."
        how = " Give every file that you create or change, whole, in `files`." if request.writes else ""
        return f"You have no tools: all that you can see of the project is here. {files}\n\n{request.prompt}\n{how}"

    def write(self, files: object) -> None:
        """Raises ValueError or OSError, with a message for the model."""
        wanted = TypeAdapter(list[WholeFile]).validate_python(files)
        paths = [inside(self._request.worktree, file.path) for file in wanted]
        for file, path in zip(wanted, paths, strict=True):
            if path not in self._shown and os.path.lexists(path) and path.stat().st_size:
                raise ValueError(f"you have not seen {file.path}, so you cannot replace it")
        for file, path in zip(wanted, paths, strict=True):
            self._meter.show(f"write {file.path}")
            self._shown.add(path)
            if file.content is None:
                path.unlink(missing_ok=True)
            else:
                Write(path=file.path, content=file.content).apply(path)
